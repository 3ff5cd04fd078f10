#include "cli/torchrun/flags.h"

#include <algorithm>
#include <array>

#include "cli/torchrun/console_ranks.h"
#include "cli/torchrun/rendezvous.h"
#include "common/os/cpus.h"
#include "common/os/process.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/launchers.h"
#include "jobspec/plan/substitution.h"
#include "worker/devices/gpus.h"

namespace muster {
namespace {

// ForHosts: honoured where the line is run on each host, and needless elsewhere.
enum class Treatment { Honoured, ForHosts, Needless, Refused };
using enum Treatment;

struct Flag {
  const char* name;
  const char* value_name;  // null for a switch
  Treatment treatment;
  const char* text;  // its help, why it is not needed, or its equivalent
  const char* other_name = nullptr;
};

const Strings kCountable{"gpu", "cpu", "auto"};

constexpr const char* kMeeting = "muster reserves a port, and sets MASTER_ADDR and MASTER_PORT";

constexpr std::array kFlags{
    Flag{"--nproc-per-node", "N", Honoured, "As torchrun's: a number, gpu, cpu or auto", "--nproc"},
    Flag{"--nnodes", "N", Honoured, "As torchrun's: the same as --nodes"},
    Flag{"--max-restarts", "N", Honoured, "As torchrun's: failurePolicy.maxRestarts"},
    Flag{"--standalone", nullptr, Honoured, "As torchrun's; muster always finds a free port"},
    Flag{"--module", nullptr, Honoured, "As torchrun's: the script is a Python module", "-m"},
    Flag{"--no-python", nullptr, Honoured, "As torchrun's: the script is a program"},
    Flag{"--role", "NAME", Honoured, "As torchrun's: the ranks' ROLE_NAME"},
    Flag{"--log-dir", "DIR", Honoured, "As torchrun's: also write each rank's output here"},
    Flag{"--local-ranks-filter", "RANKS", Honoured, "As torchrun's: `run` shows only these ranks"},
    Flag{"--redirects", "STREAMS", Honoured, "As torchrun's: 3 keeps ranks off the screen", "-r"},
    Flag{"--tee", "STREAMS", Honoured, "As torchrun's: show them in spite of --redirects", "-t"},
    Flag{"--node-rank", "N", ForHosts, "one muster command starts all nodes"},
    Flag{"--master-addr", "HOST", ForHosts, kMeeting},
    Flag{"--master-port", "PORT", ForHosts, kMeeting},
    Flag{"--local-addr", "HOST", Needless, kMeeting},
    Flag{"--rdzv-backend", "NAME", ForHosts, kMeeting},
    Flag{"--rdzv-endpoint", "HOST:PORT", ForHosts, kMeeting},
    Flag{"--rdzv-id", "ID", ForHosts, "TORCHELASTIC_RUN_ID is the job's id"},
    Flag{"--rdzv-conf", "TEXT", ForHosts, "nodes are awaited for failurePolicy.startTimeout"},
    Flag{"--monitor-interval", "SECONDS", Needless, "muster sees a rank's end at once"},
    Flag{"--exit-barrier-timeout", "SECONDS", Needless,
         "each node waits until all ranks have ended"},
    Flag{"--start-method", "NAME", Needless, "each rank is a new process"},
    Flag{"--run-path", nullptr, Needless, "each rank is a new process"},
    Flag{"--logs-specs", "NAME", Refused, "use --log-dir, or `muster logs JOB --rank R`"},
    Flag{"--duplicate-stdout-filters", "TEXT", Refused, "use `muster logs JOB | grep TEXT`"},
    Flag{"--duplicate-stderr-filters", "TEXT", Refused, "use `muster logs JOB | grep TEXT`"},
    Flag{"--log-line-prefix-template", "TEXT", Refused, "each line starts with [rank N]"},
    Flag{"--event-log-handler", "NAME", Refused, "events are in the job's events.jsonl"},
    Flag{"--numa-binding", "MODE", Refused,
         "on Slurm use --set slurm.cpuBind=ranks, and elsewhere start the script with numactl"},
    Flag{"--signals-to-handle", "SIGNALS", Refused,
         "on any stop the ranks get SIGTERM, and failurePolicy.gracePeriod to act on it"},
    Flag{"--shutdown-timeout", "SECONDS", Refused, "use --set failurePolicy.gracePeriod=60s"},
    Flag{"--virtual-local-rank", nullptr, Refused,
         "use --gpus-per-rank 1 --set gpuVisibility=rank"},
    Flag{"--print-completion", "SHELL", Refused, "use `muster completion SHELL`"}};

// The first is the one that help shows.
Strings spellings_of(const Flag& flag) {
  Strings names{flag.name};
  const std::string underscored = "--" + replace_all(flag.name + 2, "-", "_");
  if (underscored != flag.name) names.push_back(underscored);
  if (flag.other_name != nullptr) names.emplace_back(flag.other_name);
  return names;
}

bool is_torchruns(const std::string& name) {
  return std::ranges::any_of(kFlags,
                             [&](const Flag& flag) { return contains(spellings_of(flag), name); });
}

bool takes_value(const std::string& name, const std::vector<Option>& options) {
  return std::ranges::any_of(options, [&](const Option& option) {
    return contains(split(option.names, ','), name) && !std::holds_alternative<bool*>(option.into);
  });
}

// torchrun takes a script of any name. Such a file is told from a job's by its first line.
bool is_python_script(const std::string& path) {
  if (path.ends_with(".py")) return true;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || path.starts_with("/dev/")) return false;
  // If it cannot be read, reading it as a job file says why.
  const std::string start = read_or_empty(path, 200);
  return start.starts_with("#!") && contains(start.substr(0, start.find('\n')), "python");
}

// Under a scheduler, this machine is like the job's nodes only inside an allocation.
bool is_like_this_machine(const JobSpec& spec) {
  const Capabilities& backend = spec.backend.capabilities();
  return backend.runs_here || backend.joins_peers ||
         spec.backend.allocation_in(current_environment());
}

// Whether the ranks will find the files that we see now.
bool shares_our_files(const JobSpec& spec) {
  return spec.setup.empty() && spec.backend.capabilities().shares_files &&
         !node_traits(spec).in_container;
}

std::string python_for(const JobSpec& spec) {
  if (const auto chosen = setting("PYTHON_EXEC")) return *chosen;
  // torchrun uses the Python that it is installed in, whether or not that is activated.
  const fs::path folder = fs::path(own_program_path()).parent_path();
  if (shares_our_files(spec) && path_exists(folder / "torchrun") && path_exists(folder / "python3"))
    return folder / "python3";
  return "python3";
}

int count_ranks(const std::string& kind, const JobSpec& spec) {
  const auto refusal = [&](const std::string& what, const std::string& fix) {
    return Error(ErrorKind::Usage, formatted("--nproc-per-node {}: {}", printable(kind), what),
                 fix);
  };
  if (!contains(kCountable, kind))
    throw refusal("muster cannot count those", "use a number, gpu, cpu or auto");
  if (!is_like_this_machine(spec)) {
    throw refusal(
        formatted("what a node has is not known before `{}` has granted it", name_of(spec.backend)),
        "give the number, as in --nproc-per-node 4 --gpus-per-rank 1");
  }
  const GpuPool pool = kind == "cpu" ? GpuPool{} : find_gpus(current_environment());
  if (kind == "gpu" && pool.gpus.empty()) {
    throw refusal(formatted("this machine has no GPU ({})", pool.origin),
                  "give a number, or use `auto`");
  }
  const double each = spec.gpus_per_rank.value_or(1);
  const bool counts_gpus = !pool.gpus.empty() && each > 0;
  const double ranks = counts_gpus ? static_cast<double>(pool.gpus.size()) / std::max(each, 1.0)
                                   : static_cast<double>(allowed_cpus().size());
  // Nodes that are rehearsed here share the machine.
  const int nodes_here = spec.backend.capabilities().runs_here ? spec.nodes : 1;
  return std::max(1, static_cast<int>(ranks) / nodes_here);
}

// muster follows as many of a launcher's processes as the job has ranks.
std::optional<Override> agree_with_launcher(const JobSpec& spec, std::string& notes) {
  const auto call = spec.launch == LaunchMode::Node ? find_launcher(spec) : std::nullopt;
  if (!call) return std::nullopt;
  const auto disagree = [&](const char* field, int ours, const std::string& theirs) {
    notes += formatted("muster: `{}` is {}, and the launcher is told {}; they must agree\n", field,
                       ours, theirs);
  };
  const std::string nodes = call->flag("--standalone") ? "1" : call->flag("--nnodes").value_or("");
  if (parse_integer(nodes).value_or(spec.nodes) != spec.nodes) disagree("nodes", spec.nodes, nodes);

  const std::string kind = call->processes().value_or("");
  std::optional<int> started = call->ranks_per_node(spec.nodes);
  if (contains(kCountable, kind) && !asks_for_each_rank(spec)) {
    // `setup` and `env` may change what it finds.
    const bool sees_the_same = spec.setup.empty() && !spec.env.contains("CUDA_VISIBLE_DEVICES");
    if (is_like_this_machine(spec) && spec.nodes == 1 && sees_the_same &&
        (kind != "gpu" || !find_gpus(current_environment()).gpus.empty()))
      started = count_ranks(kind, spec);
    if (started && spec.ranks_per_node == 1)
      return Override::of_flag("--nproc-per-node", "spec.ranksPerNode", *started);
    if (spec.ranks_per_node == 1) disagree("ranksPerNode", 1, kind);
  }
  if (started && *started != spec.ranks_per_node)
    disagree("ranksPerNode", spec.ranks_per_node, std::to_string(*started));
  return std::nullopt;
}

std::string note_on_references(const JobSpec& spec, const Strings& command) {
  const Substitutions values = sample_substitutions(spec);
  for (const auto& name : references_in(join(command, " "))) {
    if (!values.contains(name)) continue;
    return formatted(
        "muster: the script gets ${{{}}} as it is typed; for its value, write `-- python SCRIPT`\n",
        name);
  }
  return {};
}

// As torchrun reads it: PET_NNODES for --nnodes.
std::optional<std::string> from_variable(const std::string& flag) {
  std::string name = "PET_" + replace_all(flag.substr(2), "-", "_");
  std::ranges::transform(name, name.begin(), [](unsigned char it) { return std::toupper(it); });
  const auto value = setting(name.c_str());
  return flag == "--standalone" && value == "0" ? std::nullopt : value;
}

}  // namespace

std::vector<Option> TorchrunFlags::options() {
  std::vector<Option> options;
  for (const Flag& flag : kFlags) {
    Option option{join(spellings_of(flag), ","), &switches_[flag.name],
                  flag.treatment == Honoured ? flag.text
                  : flag.treatment == ForHosts
                      ? "As torchrun's, where this line is run on each host"
                      : ""};
    if (flag.value_name != nullptr) {
      option.into = &values_[flag.name];
      option.value_name = flag.value_name;
    }
    options.push_back(std::move(option));
  }
  return options;
}

void TorchrunFlags::mark_script(Strings& arguments, const std::vector<Option>& all_options) {
  bool has_flags = false, takes_any_name = false;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (*word == "--") {
      const bool follows = word + 1 != arguments.end();
      has_script_ = follows && (takes_any_name || (has_flags && word[1].ends_with(".py")));
      return;
    }
    if (!word->starts_with('-') || *word == "-") {
      has_script_ = takes_any_name || is_python_script(*word);
      if (has_script_) arguments.insert(word, "--");
      return;
    }
    has_flags |= is_torchruns(word->substr(0, word->find('=')));
    takes_any_name |= contains(Strings{"-m", "--module", "--no-python", "--no_python"}, *word);
    if (takes_value(*word, all_options)) ++word;
    if (word == arguments.end()) return;
  }
}

Strings TorchrunFlags::as_typed(Strings command) const {
  for (auto& word : command) word = has_script_ ? escape_references(word) : word;
  return command;
}

std::optional<std::string> TorchrunFlags::typed(const std::string& flag) const {
  if (const auto value = values_.find(flag); value != values_.end()) return value->second;
  const auto found = switches_.find(flag);
  return found != switches_.end() && found->second ? std::optional<std::string>("") : std::nullopt;
}

// Only a line in torchrun's form is read as torchrun would. A job's file means what it says.
std::optional<std::string> TorchrunFlags::given(const std::string& flag) const {
  const auto value = typed(flag);
  const bool is_about_the_script = flag == "--module" || flag == "--no-python";
  return value || !has_script_ || is_about_the_script ? value : from_variable(flag);
}

std::vector<Override> TorchrunFlags::overrides() const {
  std::vector<Override> overrides;
  const auto add = [&](const char* flag, const char* field,
                       const std::optional<std::string>& text) {
    if (text) overrides.push_back(Override::of_flag(flag, field, Value::plain(*text)));
  };
  const Strings range = split(given("--nnodes").value_or(""), ':');
  const bool is_range = range.size() == 2;
  add("--nnodes", "spec.nodes", is_range ? range[1] : given("--nnodes"));
  if (is_range && range[0] != range[1]) add("--nnodes", "spec.minNodes", range[0]);
  add("--max-restarts", "spec.failurePolicy.maxRestarts", given("--max-restarts"));
  if (const auto ranks = given("--nproc-per-node"); parse_number(ranks.value_or("")))
    add("--nproc-per-node", "spec.ranksPerNode", ranks);
  if (const auto role = given("--role"))
    overrides.push_back(Override::of_flag("--role", "spec.role", *role));
  if (const auto folder = given("--log-dir"); folder && folder != "/dev/null")
    overrides.push_back(Override::of_flag("--log-dir", "spec.logDir", *folder));
  return overrides;
}

std::set<int> TorchrunFlags::hidden_ranks(const JobSpec& spec) const {
  std::string said_already;
  return hidden_local_ranks([this](const std::string& flag) { return given(flag); },
                            spec.ranks_per_node, said_already);
}

Strings TorchrunFlags::command_for(const JobSpec& spec, Strings script) const {
  if (given("--no-python")) {
    if (!given("--module")) return script;
    throw Error(ErrorKind::Usage, "--module and --no-python cannot be used together",
                "keep one of them");
  }
  if (given("--module")) {
    script.insert(script.begin(), "-m");
  } else if (shares_our_files(spec) && !path_exists(fs::path(spec.working_dir) / script[0])) {
    throw Error(
        ErrorKind::Usage, formatted("{} does not exist in {}", script[0], spec.working_dir),
        formatted("correct the path; for a script that only the nodes have, write `-- python {}`",
                  shell_quote(script[0])));
  }
  script.insert(script.begin(), python_for(spec));
  return script;
}

std::vector<Override> TorchrunFlags::settle(JobSpec spec, const Strings& command) const {
  std::string notes;
  std::vector<Override> overrides;
  const FlagLookup lookup = [this](const std::string& flag) { return given(flag); };
  if (const auto backend = backend_for_each_host(spec, lookup)) {
    spec.backend = *backend;
    overrides = rendezvous_overrides(lookup, notes);
  }
  hidden_local_ranks(lookup, spec.ranks_per_node, notes);
  const bool joins_peers = spec.backend.capabilities().joins_peers;
  for (const Flag& flag : kFlags) {
    if (!typed(flag.name)) continue;
    if (flag.treatment == Refused) {
      throw Error(ErrorKind::Usage,
                  formatted("{}: muster does not have torchrun's flag", flag.name),
                  formatted("leave it out; {}", flag.text));
    }
    if (flag.treatment == Needless || (flag.treatment == ForHosts && !joins_peers))
      notes += formatted("muster: {} is not needed: {}\n", flag.name, flag.text);
  }
  if (given("--nnodes") && spec.nodes > 1 && spec.backend.capabilities().runs_here) {
    notes += formatted("muster: all {} nodes are on this machine; --backend chooses a cluster\n",
                       spec.nodes);
  }
  if (!has_script_ && (given("--module") || given("--no-python"))) {
    throw Error(ErrorKind::Usage, "--module and --no-python are about a script, and there is none",
                "name it after the flags, as in `-m package.train`");
  }
  if (const auto ranks = given("--nproc-per-node"); ranks && !parse_number(*ranks)) {
    overrides.push_back(
        Override::of_flag("--nproc-per-node", "spec.ranksPerNode", count_ranks(*ranks, spec)));
  } else if (auto counted_here = agree_with_launcher(spec, notes)) {
    overrides.push_back(std::move(*counted_here));
  }
  if (has_script_) {
    overrides.push_back(Override::of_flag("command line", "spec.command",
                                          Value::list_of(as_typed(command_for(spec, command)))));
    notes += note_on_references(spec, command);
  }
  print_error(notes);
  return overrides;
}

}  // namespace muster
