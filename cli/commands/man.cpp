#include "cli/commands/commands.h"
#include "cli/embedded.h"
#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

// \& keeps a leading dot or quote from being read as a request.
std::string roff(std::string_view text) {
  return "\\&" + replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "`", "\"");
}

std::string section_for(const Subcommand& subcommand) {
  std::string text = formatted(".SS {}\n{}.\n", subcommand.name, roff(subcommand.help));
  for (const Option& option : subcommand.command.options()) {
    if (option.help.empty()) continue;
    text +=
        formatted(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(replace_all(option.names, ",", ", ")),
                  roff(option.value_name), roff(option.help));
  }
  return text;
}

class ManCommand : public Command {
 public:
  explicit ManCommand(const std::vector<Subcommand>& all) : all_(all) {}

  std::vector<Option> options() override { return {}; }

  int run() override {
    std::string commands;
    for (const Subcommand& subcommand : all_) {
      if (!subcommand.help.empty()) commands += section_for(subcommand);
    }
    print(substitute(embedded_file("muster.1.in"),
                     {{"version", version()}, {"commands", std::string(trim(commands))}}));
    return 0;
  }

 private:
  const std::vector<Subcommand>& all_;
};

}  // namespace

std::unique_ptr<Command> man_command(const std::vector<Subcommand>& all) {
  return std::make_unique<ManCommand>(all);
}

}  // namespace muster
