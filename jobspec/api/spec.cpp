#include "jobspec/api/spec.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/error.h"
#include "jobspec/api/backend_definition.h"

namespace muster {
namespace {

struct SizeUnit {
  std::string_view name;
  std::int64_t bytes;
};
constexpr std::array<SizeUnit, 8> kSizeUnits{{{"Ti", 1LL << 40},
                                              {"T", 1'000'000'000'000},
                                              {"Gi", 1LL << 30},
                                              {"G", 1'000'000'000},
                                              {"Mi", 1LL << 20},
                                              {"M", 1'000'000},
                                              {"Ki", 1LL << 10},
                                              {"K", 1'000}}};

}  // namespace

MUSTER_ENUM_NAMES(LaunchMode, "rank", "node");
MUSTER_ENUM_NAMES(GpuVisibility, "node", "rank");
MUSTER_ENUM_NAMES(HangAction, "end", "warn");

Bytes Leaf<Bytes>::read(const Value& value) {
  std::string_view text = trim(value.text);
  if (text.ends_with('B')) text.remove_suffix(1);
  for (const auto& unit : kSizeUnits) {
    if (!text.ends_with(unit.name)) continue;
    const auto amount = parse_number(trim(text.substr(0, text.size() - unit.name.size())));
    const double bytes = amount.value_or(0) * static_cast<double>(unit.bytes);
    if (bytes >= 1 && bytes < 1e15) return {std::llround(bytes)};
  }
  throw Error(ErrorKind::Usage, "expected a size, found " + value.describe(),
              "give it a unit, as in 512Mi or 8Gi");
}

Value Leaf<Bytes>::write(const Bytes& from) {
  for (const auto& unit : kSizeUnits) {
    if (from.count % unit.bytes == 0) return formatted("{}{}", from.count / unit.bytes, unit.name);
  }
  return formatted("{}Ki", static_cast<double>(from.count) / 1024);
}

Value Leaf<Bytes>::schema() {
  return Value::map({{"title", "size"}, {"type", "string"}, {"pattern", "^[0-9.]+ ?[KMGT]i?B?$"}});
}

NumberText Leaf<NumberText>::read(const Value& value) {
  if (value.is_scalar()) return {value.text};
  throw Error(ErrorKind::Usage, "expected a number, found " + value.describe(),
              R"(write a number, or a quoted reference such as "${params.lr}")");
}

Value Leaf<NumberText>::write(const NumberText& from) { return Value::plain(from.text); }

Value Leaf<NumberText>::schema() {
  return Value::map({{"title", "number or `${...}`"}, {"type", Value::list({"number", "string"})}});
}

bool JobSpec::shares_gpus() const {
  return gpus_per_rank && *gpus_per_rank > 0 && *gpus_per_rank < 1;
}

bool JobSpec::isolates_ranks() const {
  return gpu_visibility == GpuVisibility::Rank || shares_gpus();
}

int JobSpec::gpus_per_node() const {
  if (!shares_gpus()) return ranks_per_node * static_cast<int>(gpus_per_rank.value_or(0));
  // Validation asks this of a share that it is going to refuse.
  const int sharers = static_cast<int>(std::min<double>(1 / *gpus_per_rank + 1e-9, kMaxRanks));
  return (ranks_per_node + sharers - 1) / sharers;
}

double JobSpec::share_of_each_gpu() const {
  if (!shares_gpus()) return 1;
  const int most_ranks_on_one = (ranks_per_node + gpus_per_node() - 1) / gpus_per_node();
  return std::min(1.0, *gpus_per_rank * most_ranks_on_one);
}

bool is_model_file(std::string_view model) {
  return model.find_first_of("./") != std::string_view::npos;
}

Type OptimizerSpec::describe() {
  using S = OptimizerSpec;
  return record<S>(
      "Optimizer", "How the built-in runtime updates the weights.",
      {field("name", &S::name, "`adamw` or `sgd`."), field("lr", &S::lr, "The learning rate."),
       field("momentum", &S::momentum, "For `sgd`. By default none."),
       field("weightDecay", &S::weight_decay, "By default 0.01 for `adamw`, and 0 for `sgd`."),
       field("schedule", &S::schedule,
             "After the warm-up the rate stays `constant`, or falls to 0 along a `cosine`."),
       field("warmupSteps", &S::warmup_steps, "Steps over which the rate rises to `lr`."),
       field("clipNorm", &S::clip_norm, "Gradients are scaled down to this joint norm.")});
}

Type CheckpointSpec::describe() {
  using S = CheckpointSpec;
  return record<S>("Checkpoint", "What the built-in runtime writes to `checkpointDir`.",
                   {field("everySteps", &S::every_steps,
                          "Steps between checkpoints. With 0, only a stop and the end write one."),
                    field("keep", &S::keep, "How many of the newest are kept.")});
}

Type RuntimeSpec::describe() {
  using S = RuntimeSpec;
  return record<S>(
      "Runtime", "Training by the built-in LibTorch runtime, `muster-train`.",
      {field("model", &S::model, "`mlp`, `cnn`, or the path of a TorchScript file."),
       field("data", &S::data, "A folder with MNIST's four IDX files, or a safetensors file.")
           .required(),
       field("loss", &S::loss, "`cross-entropy` or `mse`."),
       field("epochs", &S::epochs, "Passes over the training split."),
       field("maxSteps", &S::max_steps, "Training ends after this many steps, if epochs are left."),
       field("batchSize", &S::batch_size, "Samples for each rank in each forward pass."),
       field("accumulate", &S::accumulate, "Batches whose gradients make up one step."),
       field("precision", &S::precision, "`fp32`, or `bf16` for autocast."),
       field("optimizer", &S::optimizer, "How the weights are updated."),
       field("checkpoint", &S::checkpoint, "How often checkpoints are written, and how many stay."),
       field("seed", &S::seed, "Fixes the first weights and the order of the samples.")});
}

Type FailureRule::describe() {
  using S = FailureRule;
  return record<S>("FailureRule",
                   "What to do about one kind of failure. With both lists, both must match.",
                   {field("action", &S::action,
                          "A restart by a rule is made even if the failure would seem to repeat.")
                        .required(),
                    field("onReasons", &S::on_reasons, "Reasons of the verdict."),
                    field("onExitCodes", &S::on_exit_codes,
                          "Exit codes of the culprit. A signal counts as 128 and its number.")});
}

bool FailurePolicy::allows_restarts(int so_far) const {
  return max_restarts > so_far ||
         std::any_of(rules.begin(), rules.end(), [](const FailureRule& rule) {
           return rule.action == RuleAction::RestartAndIgnoreMaxRestarts;
         });
}

Type ConfigFile::describe() {
  using S = ConfigFile;
  return record<S>(
      "ConfigFile", "A file of settings, of which the job gets its own copy.",
      {field("path", &S::path, "A YAML or JSON file. `${job.configFile}` is the copy.").required(),
       field("set", &S::set, "Values to write into the copy, by keys such as `optim.lr`.")});
}

Type FailurePolicy::describe() {
  using S = FailurePolicy;
  return record<S>(
      "FailurePolicy", "How long muster waits, and what it does about a failure.",
      {field("maxRestarts", &S::max_restarts,
             "How often all ranks are started again, on the same nodes, after one fails.")
           .between(0, kMostRestarts),
       field("rules", &S::rules, "The first that matches a failure decides whether it is retried."),
       field("backoff", &S::backoff,
             "The pause before a second restart in a row, by default 1s. It doubles with each "
             "further one, up to 5m."),
       field("warmRestart", &S::warm_restart,
             "Keep a standby for each Python rank, with its imports done. It costs that much "
             "memory."),
       field("checkNodes", &S::check_nodes,
             "Check each node before the first attempt, and after a failure that may be the "
             "hardware's. By default true."),
       field("maxDisruptions", &S::max_disruptions,
             "How many launches may be lost to preemption or a dead node. They spend no restarts.")
           .between(0, 1000),
       field(
           "startTimeout", &S::start_timeout,
           "For all nodes to answer the roll call and finish `setup`. Queue time does not count."),
       field("nodeTimeout", &S::node_timeout,
             "Silence between an agent and its leader, after which each gives the other up."),
       field("gracePeriod", &S::grace_period,
             "From SIGTERM to SIGKILL on a stop. After a failure, survivors get 5s at most."),
       field("stallWarning", &S::stall_warning,
             "When others have waited this long for a rank, or it is stuck on its way out, a "
             "warning names it."),
       field("stallTimeout", &S::stall_timeout,
             "After such a wait, the job is ended. By default 30m, or just over the script's own "
             "collective time-out if that is longer."),
       field("onHang", &S::on_hang,
             "What a proven hang, or a stall that lasts for `stallTimeout`, does. By default it "
             "ends the job. With `warn`, the verdict becomes a warning and the job runs on.")});
}

Type JobSpec::describe() {
  using S = JobSpec;
  Type type = record<S>(
      "JobSpec",
      "What to run, and on what. Exactly one of `command`, `shell` and `runtime` is set.",
      {field(
           "command", &S::command,
           "The program and its arguments, run with no shell. A single string is read as `shell`."),
       field("shell", &S::shell, "A script for bash, or for sh where there is no bash."),
       field("runtime", &S::runtime, "Train with the built-in runtime."),
       field("params", &S::params,
             "Values for `${params.NAME}` and MUSTER_PARAMS, the same for every rank."),
       field("backend", &S::backend, "Where the job runs."),
       field("nodes", &S::nodes,
             "How many machines. On `local`, more than one rehearses the job with several agents.")
           .between(1, 4096),
       field("minNodes", &S::min_nodes,
             "With no spare, it goes on with as few as this, and grows back at a restart. By "
             "default `nodes`.")
           .between(1, 4096),
       field("spareNodes", &S::spare_nodes,
             "How many more are held idle, to take the place of one that is lost or bad.")
           .between(0, 4096),
       field("ranksPerNode", &S::ranks_per_node, "How many ranks on each node.").between(1, 1024),
       field("launch", &S::launch,
             "With `node`, the command runs once on each node and starts its own ranks. That is "
             "the default for torchrun, `accelerate launch` and deepspeed."),
       field("gpusPerRank", &S::gpus_per_rank,
             "A whole number, or a fraction for ranks that share a GPU. 0 hides the GPUs. Unset, "
             "they are left as they are and none is leased.")
           .between(0, 64),
       field("gpuVisibility", &S::gpu_visibility,
             "Whether a rank sees all of the job's GPUs on its node, or only its own. A fraction "
             "in `gpusPerRank` implies `rank`."),
       field("cpusPerRank", &S::cpus_per_rank,
             "Cores for each rank. It sets OMP_NUM_THREADS, unless `env` does.")
           .between(1, 4096),
       field("memoryPerRank", &S::memory_per_rank,
             "Memory for each rank. On `local` it is not a limit: a job is refused if one node's "
             "ranks ask for more than the machine has."),
       field("env", &S::env, "Variables for `setup` and the ranks."),
       field("passEnv", &S::pass_env,
             "Names of variables to take from the submitter. Their values are never stored or "
             "shown."),
       field("workingDir", &S::working_dir,
             "Where the ranks start. By default, the job file's folder."),
       field("snapshot", &S::snapshot,
             "Run a copy of `workingDir` that is taken at submission. Over ssh a job always does. "
             "On Kubernetes it does by default if it runs a script from there."),
       field("copyLimit", &S::copy_limit,
             "The most code that is copied or shipped, by default 256Mi. If set, also the most "
             "ignored data that a snapshot copies."),
       field("configFile", &S::config_file, "For a script that reads its settings from a file."),
       field(
           "setup", &S::setup,
           "Run once on each node, in a login bash. The ranks get the environment that it leaves."),
       field("checkpointDir", &S::checkpoint_dir,
             "Created, and named in MUSTER_CHECKPOINT_DIR. It may use `${job.id}`, params and "
             "variables. By default, in the job's directory."),
       field("timeLimit", &S::time_limit,
             "How long each launch may run. Queue time does not count."),
       field("failurePolicy", &S::failure_policy, "Time-outs and restarts."),
       field("probe", &S::probe,
             "Whether muster looks inside Python ranks, to name the line and the cause of a hang. "
             "It does unless this is false."),
       field("logLimit", &S::log_limit,
             "How much is kept of each rank's output in each attempt, by default 1Gi. The oldest "
             "goes first."),
       field("logDir", &S::log_dir,
             "A folder for a second copy of each rank's output, laid out as by torchrun's "
             "`--log-dir`. A relative path starts at the ranks' working folder."),
       field("role", &S::role, "The value of ROLE_NAME, by default `default`."),
       field("metrics", &S::metrics, "How metrics are read from the output."),
       field("notify", &S::notify, "Tell somebody when the job fails, stalls or ends."),
       field(
           "suspend", &S::suspend,
           "On Kubernetes: while it is true, the job has no pods. Its next launch spends nothing."),
       field("ttlSecondsAfterFinished", &S::ttl_seconds_after_finished,
             "Delete the job, with its logs, this long after it ends. Checkpoints are never "
             "deleted: a job whose directory holds results stays.")
           .between(0, INT32_MAX)});
  const auto sections = section_fields<S>(&BackendDefinition::spec_section);
  type.fields.insert(std::ranges::find(type.fields, "suspend", &Field::name), sections.begin(),
                     sections.end());
  return type;
}

}  // namespace muster
