#include "common/command_line.h"

#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <csignal>

#include "common/doc/problem.h"
#include "common/error.h"
#include "common/os/fd.h"

namespace muster {
namespace {

void store(const Option& option, const std::string& word) {
  if (auto* const* number = std::get_if<std::optional<int>*>(&option.into)) {
    const auto parsed = parse_integer(word);
    if (!parsed || *parsed < 0 || *parsed > INT32_MAX) {
      throw CLI::ValidationError(option.names, formatted("`{}` is not a whole number", word));
    }
    **number = static_cast<int>(*parsed);
  }
  if (auto* const* text = std::get_if<std::string*>(&option.into)) **text = word;
  if (auto* const* text = std::get_if<std::optional<std::string>*>(&option.into)) **text = word;
  if (auto* const* words = std::get_if<Strings*>(&option.into)) (*words)->push_back(word);
}

void declare(CLI::App& app, const Option& option) {
  const auto listed = [&](CLI::Option* it) { return option.help.empty() ? it->group("") : it; };
  if (auto* const* flag = std::get_if<bool*>(&option.into)) {
    const auto turn_on = [on = *flag] { *on = true; };
    listed(app.add_flag_callback(option.names, turn_on, option.help));
    return;
  }
  const auto store_all = [option](const CLI::results_t& words) {
    for (const auto& word : words) store(option, word);
    return true;
  };
  const bool is_list = std::holds_alternative<Strings*>(option.into);
  listed(app.add_option(option.names, CLI::callback_t(store_all), option.help))
      ->expected(1, is_list && !option.names.starts_with('-') ? -1 : 1)
      ->allow_extra_args(is_list && !option.names.starts_with('-'))
      ->type_name(option.value_name)
      ->required(std::holds_alternative<std::string*>(option.into))
      ->multi_option_policy(is_list ? CLI::MultiOptionPolicy::TakeAll
                                    : CLI::MultiOptionPolicy::TakeLast);
}

// What follows "--" is a user's command, which CLI11 would take apart, so it is taken out of
// `arguments`. Returns whether there could have been one, and is none.
bool declare_all(CLI::App& parser, const std::vector<Option>& options, Strings& arguments) {
  bool lacks_command = false;
  for (const auto& option : options) {
    if (option.names != "--") {
      declare(parser, option);
      continue;
    }
    parser.footer(formatted("  -- {:<25}{}", option.value_name, option.help));
    if (option.prepare) option.prepare(arguments, options);
    const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
    lacks_command = dashes == arguments.end();
    if (!lacks_command) std::get<Strings*>(option.into)->assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  return lacks_command;
}

int report(const std::string& program, const std::exception& error) {
  // A problem starts with its file and line, as a compiler's does, so that editors can go there.
  const bool located = dynamic_cast<const InvalidDocument*>(&error) != nullptr;
  print_error((located ? "" : program + ": ") + explain(error) + "\n");
  return exit_code_for(error);
}

void refuse_unknown(const std::string& program, const std::string& word,
                    const std::vector<Subcommand>& subcommands) {
  Strings names;
  for (const auto& subcommand : subcommands) names.push_back(subcommand.name);
  if (word.starts_with('-') || contains(names, word)) return;
  const auto meant = closest(word, names);
  throw Error(ErrorKind::Usage, formatted("unknown command `{}`", word),
              meant ? formatted("did you mean `{}`?", *meant)
                    : formatted("`{} --help` lists the commands", program));
}

}  // namespace

int run_program(const std::string& name, const std::string& help,
                const std::vector<Subcommand>& subcommands, int argc, char** argv) {
  ensure_standard_streams();
  std::signal(SIGCHLD, SIG_DFL);  // If our parent ignored it, children could not be waited for.
  CLI::App app(help, name);
  app.set_version_flag("--version", name + " " + version());
  app.require_subcommand(0, 1);
  bool lacks_command = false;
  try {
    Strings arguments(argv + std::min(argc, 2), argv + argc);
    if (argc > 1) refuse_unknown(name, argv[1], subcommands);
    for (const auto& subcommand : subcommands) {
      CLI::App* parser = app.add_subcommand(subcommand.name, subcommand.help);
      if (subcommand.help.empty()) parser->group("");
      if (argc > 1 && subcommand.name == argv[1])
        lacks_command = declare_all(*parser, subcommand.command.options(), arguments);
    }
    if (argc > 1) arguments.insert(arguments.begin(), argv[1]);
    app.parse(Strings(arguments.rbegin(), arguments.rend()));  // CLI11 takes them from the back.
    for (const auto& subcommand : subcommands) {
      if (app.got_subcommand(subcommand.name)) return subcommand.command.run();
    }
    print_error(app.help());
    return kExitUsage;
  } catch (const CLI::ExtrasError& error) {
    app.exit(error);
    if (lacks_command) print_error("A command to run goes after --, as in `-- python train.py`.\n");
    return kExitUsage;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  } catch (const std::exception& error) {
    return report(name, error);
  }
}

int exit_code_for(const std::exception& error) {
  const ErrorKind fault = kind_of(error);
  return fault == ErrorKind::System || fault == ErrorKind::Unavailable ? kExitFailure : kExitUsage;
}

std::string version() { return MUSTER_VERSION; }

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw system_error("write to standard output");
}

void print_error(std::string_view text) { write_all(STDERR_FILENO, text); }

}  // namespace muster
