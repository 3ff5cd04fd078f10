#include "jobspec/plan/rank_environment.h"

#include <algorithm>

#include "common/doc/codec.h"
#include "common/sequences.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/launchers.h"
#include "jobspec/plan/shell_script.h"

namespace muster {
namespace {

// Ours to set or to leave unset, whatever an outer launcher left. An inherited
// TORCHELASTIC_USE_AGENT_STORE would make every rank a client of a store that nobody serves.
const Strings kOurs{"RANK",
                    "LOCAL_RANK",
                    "WORLD_SIZE",
                    "LOCAL_WORLD_SIZE",
                    "GROUP_RANK",
                    "GROUP_WORLD_SIZE",
                    "NODE_RANK",
                    "ROLE_NAME",
                    "ROLE_RANK",
                    "ROLE_WORLD_SIZE",
                    "MASTER_ADDR",
                    "MASTER_PORT",
                    "TORCHELASTIC_RUN_ID",
                    "TORCHELASTIC_RESTART_COUNT",
                    "TORCHELASTIC_MAX_RESTARTS",
                    "TORCHELASTIC_USE_AGENT_STORE",
                    "PET_NNODES",
                    "PET_NPROC_PER_NODE",
                    "PET_NODE_RANK",
                    "PET_MASTER_ADDR",
                    "PET_MASTER_PORT",
                    "MUSTER_JOB",
                    "MUSTER_ATTEMPT",
                    "MUSTER_FULL_WORLD_SIZE",
                    "MUSTER_CHOSE_CPU",
                    "MUSTER_PARAMS",
                    "MUSTER_CHECKPOINT_DIR",
                    "MUSTER_DEVICE",
                    "MUSTER_DIST_BACKEND",
                    "MUSTER_AGENT",
                    kFirstGpuVariable,
                    "MUSTER_VALUE_*"};

// With these, Lightning, accelerate and DeepSpeed believe that their ranks are already started.
const Strings kSignsOfStartedRanks{"SLURM_NTASKS",    "SLURM_NPROCS",  "SLURM_NTASKS_PER_NODE",
                                   "SLURM_PROCID",    "SLURM_LOCALID", "OMPI_COMM_WORLD_*",
                                   "PMI_RANK",        "PMI_SIZE",      "PMIX_RANK",
                                   "MV2_COMM_WORLD_*"};

void set(Environment& environment, const char* name, int number) {
  environment[name] = std::to_string(number);
}

// NCCL would prefer a variable to what its configuration files say.
void set_nccl_default(const NodeFacts& facts, const char* name, const std::string& value,
                      Environment& environment) {
  if (!contains(facts.set_by_nccl_conf, name)) environment.emplace(name, value);
}

void add_interface(const NodeFacts& facts, Environment& environment) {
  environment.emplace("GLOO_SOCKET_IFNAME", facts.interface);
  if (facts.interface == "lo") return;
  // NCCL takes a name for a prefix unless it follows "=", so eth1 would also be eth10.
  const bool ambiguous = std::any_of(
      facts.all_interfaces.begin(), facts.all_interfaces.end(), [&](const std::string& other) {
        return other != facts.interface && other.starts_with(facts.interface);
      });
  set_nccl_default(facts, "NCCL_SOCKET_IFNAME", (ambiguous ? "=" : "") + facts.interface,
                   environment);
}

void add_job(const JobSpec& spec, const AttemptFacts& attempt, const NodePlan& node,
             const NodeFacts& facts, Environment& environment) {
  environment["MASTER_ADDR"] = attempt.master.addr;
  set(environment, "MASTER_PORT", attempt.master.port);
  set(environment, "WORLD_SIZE", node.world_size);
  if (spec.min_nodes) set(environment, "MUSTER_FULL_WORLD_SIZE", spec.world_size());
  environment["MUSTER_JOB"] = attempt.job_id;
  set(environment, "MUSTER_ATTEMPT", attempt.attempt);
  environment["MUSTER_PARAMS"] = params_json(spec);
  environment["MUSTER_CHECKPOINT_DIR"] = attempt.checkpoint_dir;
  environment["MUSTER_DIST_BACKEND"] = node.dist_backend;
  environment["PWD"] = spec.working_dir;
  if (!facts.agent_socket.empty()) environment["MUSTER_AGENT"] = facts.agent_socket;
  if (spec.cpus_per_rank && !spec.env.contains("OMP_NUM_THREADS")) {
    set(environment, "OMP_NUM_THREADS", *spec.cpus_per_rank);
  }
  // emplace() leaves a user's own value.
  environment.emplace("PYTHONUNBUFFERED", "1");
  environment.emplace("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
  // From PyTorch 2.15 on, only NCCL's own warning says which link failed, and how.
  if (node.dist_backend == "nccl") set_nccl_default(facts, "NCCL_DEBUG", "WARN", environment);
  // Without it, accelerate and Hugging Face's Trainer train a copy of the model on each rank.
  const bool has_only_cpu = node.ranks.front().gpus.empty() && facts.has_no_accelerator;
  if (spec.gpus_per_rank == 0.0 || (has_only_cpu && node.world_size > 1)) {
    const bool is_ours = environment.emplace("ACCELERATE_USE_CPU", "true").second;
    if (is_ours && !spec.gpus_per_rank) environment["MUSTER_CHOSE_CPU"] = "1";
  }
  if (!facts.interface.empty()) add_interface(facts, environment);
}

void add_rank(const JobSpec& spec, const AttemptFacts& attempt, const NodePlan& node,
              const RankPlace& place, Environment& environment) {
  const bool alone = node.isolates_ranks;
  set(environment, "RANK", place.rank);
  set(environment, "LOCAL_RANK", place.local_rank);
  set(environment, "LOCAL_WORLD_SIZE", alone ? 1 : node.size());
  set(environment, "GROUP_RANK", alone ? place.rank : node.index);
  set(environment, "GROUP_WORLD_SIZE", alone ? node.world_size : node.node_count);
  environment["ROLE_NAME"] = spec.role.empty() ? "default" : spec.role;
  set(environment, "ROLE_RANK", place.rank);
  set(environment, "ROLE_WORLD_SIZE", node.world_size);
  environment["TORCHELASTIC_RUN_ID"] = attempt.job_id;
  set(environment, "TORCHELASTIC_RESTART_COUNT", attempt.restarts);
  set(environment, "TORCHELASTIC_MAX_RESTARTS", spec.failure_policy.max_restarts);
  environment["MUSTER_DEVICE"] = place.device;
  if (node.shares_host) environment.emplace("OMP_NUM_THREADS", "1");
}

void add_launcher(const JobSpec& spec, const AttemptFacts& attempt, const NodePlan& node,
                  Environment& environment) {
  hide_started_ranks(environment);
  set(environment, "NODE_RANK", node.index);
  set(environment, "PET_NODE_RANK", node.index);
  set(environment, "PET_NNODES", node.node_count);
  set(environment, "PET_NPROC_PER_NODE", node.size());
  environment["PET_MASTER_ADDR"] = attempt.master.addr;
  set(environment, "PET_MASTER_PORT", attempt.master.port);
  // Only the probe makes this launcher start more than one process, and it would wait for the rest.
  if (const auto call = spec.probe == false ? find_launcher(spec) : std::nullopt;
      call && call->program == LauncherCall::Program::Accelerate && call->flag("--cpu"))
    environment.erase("WORLD_SIZE");
  // All of the node's ranks inherit this, so it may not name one GPU.
  environment["MUSTER_DEVICE"] = node.ranks.front().gpus.empty() ? "cpu" : "cuda";
}

Strings runtime_command(const RuntimeSpec& runtime) {
  Strings words;
  const auto add = [&](const char* option, const std::string& text) {
    words.insert(words.end(), {option, text});
  };
  const OptimizerSpec& optimizer = runtime.optimizer;
  add("--model", runtime.model);
  add("--data", runtime.data);
  add("--loss", runtime.loss);
  add("--epochs", runtime.epochs.text);
  if (runtime.max_steps) add("--max-steps", runtime.max_steps->text);
  add("--batch-size", runtime.batch_size.text);
  add("--accumulate", runtime.accumulate.text);
  add("--precision", runtime.precision);
  add("--optimizer", optimizer.name);
  add("--lr", optimizer.lr.text);
  if (optimizer.momentum) add("--momentum", optimizer.momentum->text);
  if (optimizer.weight_decay) add("--weight-decay", optimizer.weight_decay->text);
  add("--schedule", optimizer.schedule);
  add("--warmup-steps", optimizer.warmup_steps.text);
  if (optimizer.clip_norm) add("--clip-norm", optimizer.clip_norm->text);
  add("--checkpoint-every", runtime.checkpoint.every_steps.text);
  add("--checkpoint-keep", runtime.checkpoint.keep.text);
  add("--seed", runtime.seed.text);
  return words;
}

void set_command(const JobSpec& spec, const NodeFacts& facts, const Substitutions& values,
                 RankProcess& process) {
  if (spec.command.empty() && !spec.runtime) {
    const ShellScript script = substitute_in_shell(spec.shell, values);
    process.environment.insert(script.variables.begin(), script.variables.end());
    process.environment[kScriptVariable] = shell_program(script, facts.shell == "bash");
    process.command = {facts.shell, "-c", formatted(R"(eval "${}")", kScriptVariable)};
    return;
  }
  if (spec.runtime) process.command = {facts.train_program};
  for (const auto& word : spec.runtime ? runtime_command(*spec.runtime) : spec.command) {
    process.command.push_back(substitute(word, values));
  }
  if (spec.runtime && spec.min_nodes)
    append(process.command, Strings{"--full-world-size", std::to_string(spec.world_size())});
}

}  // namespace

MUSTER_RECORD(AttemptFacts, job_id, checkpoint_dir, master, attempt, restarts);

std::vector<RankProcess> rank_processes(const JobSpec& spec, const AttemptFacts& attempt,
                                        const NodePlan& node, const NodeFacts& facts) {
  Substitutions job_values = job_substitutions(spec, attempt.job_id, attempt.checkpoint_dir);
  job_values["job.nodes"] = std::to_string(node.node_count);
  std::vector<RankProcess> processes;
  for (const auto& place : node.ranks) {
    const Substitutions values = with_rank(job_values, place.rank, place.local_rank);
    RankProcess& process = processes.emplace_back();
    process.rank = place.rank;
    Environment& environment = process.environment = facts.inherited;
    erase_matching(environment, kOurs);
    for (const auto& [name, value] : spec.env) {
      if (!contains(facts.set_by_setup, name)) environment[name] = substitute(value, values);
    }
    if (place.visible_gpus) show_only(facts.gpu_maker, *place.visible_gpus, environment);
    // The job's own chooses among those.
    if (const auto hip = lookup(spec.env, "HIP_VISIBLE_DEVICES"); hip && place.visible_gpus)
      environment["HIP_VISIBLE_DEVICES"] = substitute(*hip, values);
    add_job(spec, attempt, node, facts, environment);
    set_command(spec, facts, values, process);
    if (spec.launch == LaunchMode::Node) {
      add_launcher(spec, attempt, node, environment);
      break;
    }
    add_rank(spec, attempt, node, place, environment);
    if (const SpecSection* section = spec.backend.definition().spec_section)
      section->set_rank_variables(spec, environment);
  }
  return processes;
}

Environment setup_variables(const JobSpec& spec, const std::string& job_id,
                            const std::string& checkpoint_dir, int node) {
  const Substitutions values =
      with_rank(job_substitutions(spec, job_id, checkpoint_dir), node * spec.ranks_per_node, 0);
  Environment variables;
  for (const auto& [name, value] : spec.env) variables[name] = substitute(value, values);
  return variables;
}

void hide_started_ranks(Environment& environment) {
  erase_matching(environment, kSignsOfStartedRanks);
}

bool is_set_by_muster(const std::string& variable) { return matches_any(variable, kOurs); }

std::string params_json(const JobSpec& spec) { return to_json(spec.params); }

}  // namespace muster
