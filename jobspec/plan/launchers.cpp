#include "jobspec/plan/launchers.h"

#include <algorithm>

#include "jobspec/api/backend_definition.h"

namespace muster {
namespace {

using Program = LauncherCall::Program;

constexpr int kMostRanksPerNode = 1024;
constexpr int kMostNestedShells = 4;

// Of the three launchers' flags, those that take no value.
const Strings kSwitches{"-m",
                        "-q",
                        "--bind-cores-to-rank",
                        "--cpu",
                        "--debug",
                        "--force-multi",
                        "--module",
                        "--multi-gpu",
                        "--no-local-rank",
                        "--no-python",
                        "--no-ssh",
                        "--no-ssh-check",
                        "--quiet",
                        "--run-path",
                        "--same-network",
                        "--standalone",
                        "--use-deepspeed",
                        "--use-env",
                        "--use-fsdp",
                        "--virtual-local-rank"};

std::string flag_name(const std::string& word) {
  return replace_all(word.substr(0, word.find('=')), "_", "-");
}

std::string program_name(const std::string& word) { return word.substr(word.rfind('/') + 1); }

bool is_assignment(const std::string& word) {
  const auto equals = word.find('=');
  return equals != std::string::npos && is_variable_name(word.substr(0, equals));
}

// Reads quotes, backslashes, comments and the operators between commands.
class ScriptReader {
 public:
  explicit ScriptReader(std::string_view script) : rest_(script) {}

  std::vector<Strings> read() {
    while (!rest_.empty()) {
      const char c = take();
      if (c == '\\') {
        take_escaped();
      } else if (c == '\'' || c == '"') {
        take_quoted(c);
      } else if (c == '#' && !word_) {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (c == ' ' || c == '\t') {
        end_word();
      } else if (c == '\n' || c == ';' || c == '&' || c == '|') {
        end_command();
      } else {
        word().push_back(c);
      }
    }
    end_command();
    return std::move(commands_);
  }

 private:
  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::string& word() { return word_ ? *word_ : word_.emplace(); }

  void take_escaped() {
    if (const char c = rest_.empty() ? '\n' : take(); c != '\n') word().push_back(c);
  }

  void take_quoted(char quote) {
    std::string& text = word();
    while (!rest_.empty()) {
      const char c = take();
      if (c == quote) return;
      const bool escapes = quote == '"' && c == '\\' && rest_.find_first_of("\"\\$`\n") == 0;
      escapes ? take_escaped() : text.push_back(c);
    }
  }

  void end_word() {
    if (word_) command_.push_back(std::move(*word_));
    word_.reset();
  }

  void end_command() {
    end_word();
    if (!command_.empty()) commands_.push_back(std::move(command_));
    command_.clear();
  }

  std::string_view rest_;
  std::optional<std::string> word_;
  Strings command_;
  std::vector<Strings> commands_;
};

// Where the program is, after the words that only run another.
std::size_t skip_wrappers(const Strings& command) {
  std::size_t at = 0;
  while (at < command.size()) {
    const std::string name = program_name(command[at]);
    const bool runs = at + 1 < command.size() && command[at + 1] == "run";
    if (runs && contains(Strings{"uv", "poetry", "pixi", "pdm", "pipenv"}, name)) {
      at += 2;
    } else if (is_assignment(command[at]) || contains(Strings{"env", "exec", "time"}, name)) {
      ++at;
    } else {
      break;
    }
  }
  return at;
}

std::optional<LauncherCall> find_in_script(std::string_view script, int depth);

std::optional<LauncherCall> find_in_command(const Strings& command, int depth) {
  std::size_t at = skip_wrappers(command);
  const auto next = [&] { return at < command.size() ? command[at++] : std::string(); };
  const auto call = [&](Program program) {
    return LauncherCall{program,
                        {command.begin() + static_cast<std::ptrdiff_t>(at), command.end()}};
  };
  const std::string name = program_name(next());
  if (name == "torchrun") return call(Program::Torchrun);
  if (name == "deepspeed") return call(Program::Deepspeed);
  if (name == "accelerate-launch" || (name == "accelerate" && next() == "launch"))
    return call(Program::Accelerate);
  const bool is_shell = name == "bash" || name == "sh";
  if (!is_shell && !name.starts_with("python")) return std::nullopt;
  for (std::string word = next(); word.starts_with('-'); word = next()) {
    if (is_shell && !word.starts_with("--") && contains(word, "c"))
      return find_in_script(next(), depth + 1);
    // As in `-euo pipefail` and `-X faulthandler`.
    if (is_shell ? word.ends_with('o') : word == "-X" || word == "-W") next();
    if (is_shell || !word.starts_with("-m")) continue;
    const std::string module = word == "-m" ? next() : word.substr(2);
    if (module == "torch.distributed.run" || module == "torch.distributed.launch")
      return call(Program::Torchrun);
    if (module == "accelerate.commands.launch") return call(Program::Accelerate);
    break;
  }
  return std::nullopt;
}

std::optional<LauncherCall> find_in_script(std::string_view script, int depth) {
  if (depth > kMostNestedShells) return std::nullopt;
  for (const Strings& command : commands_in(script)) {
    if (auto call = find_in_command(command, depth)) return call;
  }
  return std::nullopt;
}

// As $NAME or ${NAME...}.
bool reads_variable(std::string_view script, std::string_view name) {
  for (auto at = script.find('$'); at != std::string_view::npos; at = script.find('$', at + 1)) {
    std::string_view rest = script.substr(at + 1);
    if (rest.starts_with('{')) rest.remove_prefix(1);
    if (!rest.starts_with(name)) continue;
    if (rest.size() == name.size() || !is_variable_name(rest.substr(0, name.size() + 1)))
      return true;
  }
  return false;
}

bool needs_a_command_for_each_rank(const JobSpec& spec) {
  if (spec.isolates_ranks()) return true;
  for (const SpecSection* section : spec_sections()) {
    if (section->needs_each_rank(spec)) return true;
  }
  std::string text = spec.shell + " " + join(spec.command, " ");
  for (const auto& [name, value] : spec.env) text += " " + value;
  return contains(replace_all(text, "$${", ""), "${rank.") ||
         std::ranges::any_of(Strings{"RANK", "LOCAL_RANK", "GROUP_RANK", "GROUP_WORLD_SIZE"},
                             [&](const auto& name) { return reads_variable(text, name); });
}

}  // namespace

std::vector<Strings> commands_in(std::string_view script) { return ScriptReader(script).read(); }

std::size_t LauncherCall::own_arguments() const {
  std::size_t at = 0;
  while (at < arguments.size() && arguments[at].starts_with('-') && arguments[at] != "--") {
    const std::string& word = arguments[at++];
    const bool takes_value = !contains(word, "=") && !contains(kSwitches, flag_name(word));
    if (takes_value && at < arguments.size() && !arguments[at].starts_with('-')) ++at;
  }
  return at;
}

std::optional<std::string> LauncherCall::flag(std::string_view name) const {
  std::optional<std::string> value;
  const std::size_t end = own_arguments();
  for (std::size_t at = 0; at < end; ++at) {
    const std::string& word = arguments[at];
    if (flag_name(word) != name) continue;
    if (contains(word, "=")) {
      value = word.substr(word.find('=') + 1);
    } else {
      value = at + 1 < end && !arguments[at + 1].starts_with('-') ? arguments[at + 1] : "";
    }
  }
  return value;
}

std::optional<std::string> LauncherCall::processes() const {
  if (program == Program::Accelerate) return flag("--num-processes");
  if (program == Program::Deepspeed) return flag("--num-gpus");
  const auto spelt_out = flag("--nproc-per-node");
  return spelt_out ? spelt_out : flag("--nproc");
}

std::optional<int> LauncherCall::ranks_per_node(int nodes) const {
  std::int64_t count = parse_integer(processes().value_or("")).value_or(0);
  // accelerate counts those of all nodes.
  if (program == Program::Accelerate) count = nodes > 0 && count % nodes == 0 ? count / nodes : 0;
  if (count < 1 || count > kMostRanksPerNode) return std::nullopt;
  return static_cast<int>(count);
}

std::optional<LauncherCall> find_launcher(const Strings& command) {
  return find_in_command(command, 0);
}

std::optional<LauncherCall> find_launcher(const JobSpec& spec) {
  return spec.command.empty() ? find_in_script(spec.shell, 0) : find_in_command(spec.command, 0);
}

bool asks_for_each_rank(const JobSpec& spec) {
  return spec.gpus_per_rank.value_or(0) > 0 || spec.cpus_per_rank || spec.memory_per_rank;
}

void default_to_launcher(JobSpec& spec, const Value& written) {
  if (written.find("launch") != nullptr) return;
  const auto call = find_launcher(spec);
  if (!call || needs_a_command_for_each_rank(spec)) return;
  // Each is then a world of its own, and would wait for ever if it were told of other nodes.
  if (call->flag("--standalone") && spec.nodes > 1) return;
  spec.launch = LaunchMode::Node;
  if (written.find("ranksPerNode") == nullptr && !asks_for_each_rank(spec))
    spec.ranks_per_node = call->ranks_per_node(spec.nodes).value_or(1);
}

}  // namespace muster
