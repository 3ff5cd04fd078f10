#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/embedded.h"
#include "common/error.h"
#include "controller/home/job_store.h"
#include "jobspec/api/document.h"

namespace muster {
namespace {

// What could be typed, and what it means.
using Offers = std::vector<std::pair<std::string, std::string>>;

const Strings kShells{"bash", "zsh", "fish"};

Offers plain(const Strings& words) {
  Offers offers;
  for (const auto& word : words) offers.emplace_back(word, "");
  return offers;
}

// This home's alone: a key press must not wait for a server or a scheduler.
Offers values_for(const std::string& placeholder) {
  if (placeholder == "BACKEND") return plain(names_of(BackendKind{}));
  if (placeholder == "SHELL") return plain(kShells);
  if (placeholder == "PHASE") return plain(names_of(Phase{}));
  if (placeholder == "KIND") return plain(names_of(DocumentKind{}));
  if (placeholder != "JOB" && placeholder != "SWEEP") return {};
  Strings ids = JobStore(default_home(), "sweep").ids();
  if (placeholder == "JOB") {
    for (auto& id : JobStore(default_home()).ids()) ids.push_back(std::move(id));
  }
  return plain(ids);
}

// `words` follow the command's name, and the last is being typed.
Offers offers_within(const std::vector<Option>& options, const Strings& words) {
  const Strings before(words.begin(), words.end() - 1);
  const auto is_script = [](const std::string& word) { return word.ends_with(".py"); };
  if (contains(before, "--") || std::ranges::any_of(before, is_script)) return {};
  Offers flags, values;
  for (const Option& option : options) {
    const Strings names = split(option.names, ',');
    const bool takes_value = !std::holds_alternative<bool*>(option.into);
    if (takes_value && !before.empty() && option.names.starts_with('-') &&
        contains(names, before.back()))
      return values_for(option.value_name);
    if (!option.names.starts_with('-')) values = values_for(option.names);
    const auto spelt_out = std::ranges::find_if(
        names, [](const std::string& name) { return name.size() > 2 && name.starts_with("--"); });
    if (spelt_out != names.end() && !option.help.empty())
      flags.emplace_back(*spelt_out, option.help);
  }
  return words.back().starts_with('-') ? flags : values;
}

class CompletionCommand : public Command {
 public:
  explicit CompletionCommand(const std::vector<Subcommand>& all) : all_(all) {}

  std::vector<Option> options() override {
    return {{"SHELL", &shell_, join(kShells, ", ")},
            {"--", &words_, "Print what could complete the last of these", "WORDS..."}};
  }

  int run() override {
    if (words_.empty()) {
      if (!contains(kShells, shell_.value_or(""))) {
        throw Error(ErrorKind::Usage, "there are completions for " + join(kShells, ", "),
                    "name one, as in `source <(muster completion bash)`");
      }
      print(embedded_file("completion." + *shell_));
      return 0;
    }
    std::string lines;
    for (const auto& [word, help] : offers()) {
      if (word.starts_with(words_.back()))
        lines += formatted("{}{}{}\n", word, help.empty() ? "" : "\t", help);
    }
    print(lines);
    return 0;
  }

 private:
  [[nodiscard]] Offers offers() const {
    Offers commands;
    for (const Subcommand& it : all_) {
      if (words_.size() > 1 && it.name == words_[0])
        return offers_within(it.command.options(), {words_.begin() + 1, words_.end()});
      if (words_.size() == 1 && !it.help.empty()) commands.emplace_back(it.name, it.help);
    }
    return commands;
  }

  const std::vector<Subcommand>& all_;
  std::optional<std::string> shell_;
  Strings words_;
};

}  // namespace

std::unique_ptr<Command> completion_command(const std::vector<Subcommand>& all) {
  return std::make_unique<CompletionCommand>(all);
}

}  // namespace muster
