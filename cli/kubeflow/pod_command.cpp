#include "cli/kubeflow/pod_command.h"

#include <algorithm>

#include "jobspec/plan/launchers.h"

namespace muster {
namespace {

const Strings kSetByKubeflow{"RANK",          "WORLD_SIZE",      "MASTER_ADDR",
                             "MASTER_PORT",   "PET_NNODES",      "PET_NPROC_PER_NODE",
                             "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"};

// torchrun takes these from muster's PET_* variables, unless a flag says otherwise.
const Strings kSetByMuster{"--nnodes",        "--nproc-per-node", "--node-rank",   "--master-addr",
                           "--master-port",   "--rdzv-backend",   "--rdzv-id",     "--rdzv-conf",
                           "--rdzv-endpoint", "--standalone",     "--max-restarts"};

std::optional<int> count_in(const std::string& text, int most) {
  const std::int64_t count = parse_integer(text).value_or(-1);
  if (count < 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>(count, most));
}

// `call` is the end of `command`.
Strings drop_rendezvous_flags(const LauncherCall& call, Strings& command) {
  Strings dropped;
  command.resize(command.size() - call.arguments.size());
  bool drops = false;
  for (std::size_t at = 0, own = call.own_arguments(); at < call.arguments.size(); ++at) {
    const std::string& word = call.arguments[at];
    if (word.starts_with('-'))
      drops = contains(kSetByMuster, replace_all(word.substr(0, word.find('=')), "_", "-"));
    (drops && at < own ? dropped : command).push_back(word);
  }
  return dropped;
}

bool ends_with_arguments(const Strings& command, const LauncherCall& call) {
  return call.arguments.size() < command.size() &&
         std::equal(call.arguments.rbegin(), call.arguments.rend(), command.rbegin());
}

bool mentions(const std::string& script, const std::string& name) {
  const auto is_part_of_a_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const std::string text = " " + script + " ";
  for (auto at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
    if (!is_part_of_a_name(text[at - 1]) && !is_part_of_a_name(text[at + name.size()])) return true;
  }
  return false;
}

// Gives `name` the value of `source` for Kubernetes' $(NAME) and in the script of `sh -c`, and not
// for the ranks. Returns whether the command reads it.
bool redefine(Strings& command, const std::string& name, const std::string& source) {
  const Strings before = command;
  const bool is_shell = command[0].ends_with("sh");
  const std::string escaped(1, '\0');
  for (std::size_t at = 0; at < command.size(); ++at) {
    std::string& word = command[at];
    word = replace_all(word, "$$", escaped);
    word = replace_all(word, formatted("$({})", name), formatted("$({})", source));
    word = replace_all(word, escaped, "$$");
    const bool is_script =
        is_shell && at > 0 && command[at - 1].starts_with('-') && command[at - 1].ends_with('c');
    if (is_script && mentions(word, name)) word.insert(0, formatted("{}=${}; ", name, source));
  }
  return command != before;
}

// As the kubelet reads a word: $(NAME) is a variable if the pod has it, and $$ is a dollar.
struct Piece {
  std::string text;
  bool is_variable = false;
};

bool is_expanded(std::string_view name, const ReplicaSpec& facts) {
  if (!is_variable_name(name)) return false;
  // `envFrom` may bring any. In lower case it is more likely a shell's command, as $(nproc) is.
  const bool may_be_brought =
      facts.has_more_variables &&
      std::ranges::none_of(name, [](unsigned char c) { return std::islower(c); });
  return may_be_brought || facts.variables.contains(std::string(name)) ||
         contains(kSetByKubeflow, name);
}

std::vector<Piece> pieces_of(std::string_view word, const ReplicaSpec& facts) {
  std::vector<Piece> pieces(1);
  while (!word.empty()) {
    const auto close = word.starts_with("$(") ? word.find(')') : std::string_view::npos;
    if (close != std::string_view::npos && is_expanded(word.substr(2, close - 2), facts)) {
      pieces.push_back({std::string(word.substr(2, close - 2)), true});
      pieces.emplace_back();
      word.remove_prefix(close + 1);
    } else {
      pieces.back().text += word.front();
      word.remove_prefix(word.starts_with("$$") ? 2 : 1);
    }
  }
  return pieces;
}

void expand(const Strings& command, const ReplicaSpec& facts, PodCommand& result) {
  Strings quoted;
  bool needs_shell = false;
  for (const std::string& word : command) {
    const std::vector<Piece> pieces = pieces_of(word, facts);
    result.words.push_back(pieces[0].text);
    needs_shell |= pieces.size() > 1;
    std::string& text = quoted.emplace_back();
    for (const Piece& piece : pieces) {
      if (piece.is_variable) text += "\"${" + piece.text + "}\"";
      if (!piece.is_variable && (!piece.text.empty() || pieces.size() == 1))
        text += shell_quote(piece.text);
    }
  }
  if (!needs_shell) return;
  result.words.clear();
  result.shell = "exec " + join(quoted, " ");
}

int count_ranks(std::optional<LauncherCall> call, const ReplicaSpec& facts, Strings& notes) {
  if (call) {
    for (std::string& word : call->arguments) {
      const std::size_t dollar = std::min(word.find('$'), word.size());
      for (const auto& [name, value] : facts.variables) {
        if (!value.empty() && contains(Strings{"$" + name, "${" + name + "}", "$(" + name + ")"},
                                       word.substr(dollar)))
          word.replace(dollar, std::string::npos, value);
      }
    }
    if (const auto ranks = call->ranks_per_node(facts.nodes)) return *ranks;
    if (const std::string count = call->processes().value_or("");
        contains(count, "$") && !contains(count, "PET_")) {
      notes.push_back(formatted(
          "command: the number of processes, `{}`, is not known; check `ranksPerNode`", count));
    }
  }
  if (const auto ranks = count_in(facts.processes, INT32_MAX); ranks > 0) return *ranks;
  if (facts.gpus > 0 && facts.processes != "cpu") return facts.gpus;
  notes.emplace_back(
      "nprocPerNode: the manifest leaves the number of processes to each node's CPUs. It is now 1; "
      "set `ranksPerNode` for more");
  return 1;
}

// Kubeflow counts pods in RANK, and in WORLD_SIZE too unless nprocPerNode is a number.
void count_nodes_as_before(Strings& command, const ReplicaSpec& facts, Strings& notes) {
  if (redefine(command, "RANK", "NODE_RANK"))
    notes.emplace_back("command: RANK, the pod's number, now comes from NODE_RANK");
  if (count_in(facts.processes, INT32_MAX).value_or(1) <= 1 &&
      redefine(command, "WORLD_SIZE", "PET_NNODES"))
    notes.emplace_back("command: WORLD_SIZE, the number of pods, now comes from PET_NNODES");
}

// With these in a script, torchrun would not meet where muster says.
Strings misleading_flags(const LauncherCall& call) {
  Strings flags;
  for (const char* name : {"--standalone", "--rdzv-backend", "--rdzv-endpoint"}) {
    if (call.flag(name)) flags.emplace_back(name);
  }
  for (const char* name : {"--master-addr", "--node-rank"}) {
    if (const auto value = call.flag(name); value && !contains(*value, "$"))
      flags.emplace_back(name);
  }
  if (contains(call.flag("--nnodes").value_or(""), ":")) flags.emplace_back("--nnodes");
  return flags;
}

bool is_plain_python(const Strings& command) {
  return command[0].substr(command[0].rfind('/') + 1).starts_with("python");
}

}  // namespace

PodCommand translate_command(Strings command, const ReplicaSpec& facts) {
  PodCommand result;
  const auto call = find_launcher(command);
  const bool has_many = count_in(facts.processes, INT32_MAX) > 1;
  result.starts_ranks = call || has_many;
  if (result.starts_ranks) result.ranks_per_node = count_ranks(call, facts, result.notes);
  if (call && call->program == LauncherCall::Program::Torchrun) {
    if (!call->arguments.empty() && ends_with_arguments(command, *call)) {
      result.max_restarts = count_in(call->flag("--max-restarts").value_or(""), kMostRestarts);
      if (const Strings dropped = drop_rendezvous_flags(*call, command); !dropped.empty()) {
        result.notes.push_back(formatted("command: `{}` is left out; the job's fields now say that",
                                         join(dropped, " ")));
      }
    } else if (const Strings flags = misleading_flags(*call); !flags.empty()) {
      result.notes.push_back(
          formatted("command: take torchrun's {} out of the script; muster tells it where to meet",
                    join(flags, ", ")));
    }
  } else if (!call && has_many) {
    result.notes.emplace_back(
        "command: it is still run once in each pod, and finds the pod's number in NODE_RANK, not "
        "RANK. For muster to start each rank, remove `launch`");
  } else if (!call && (!is_plain_python(command) || facts.gpus > 1)) {
    result.notes.emplace_back(
        "command: it is taken for one rank in each pod. If it starts ranks itself, as through "
        "torchrun or mp.spawn, set `launch: node` and `ranksPerNode`");
  }
  if (result.starts_ranks) count_nodes_as_before(command, facts, result.notes);
  ReplicaSpec in_the_job = facts;
  if (result.starts_ranks) in_the_job.variables["NODE_RANK"];
  expand(command, in_the_job, result);
  return result;
}

}  // namespace muster
