#include "backends/slurm/script.h"

#include <algorithm>

#include "backends/slurm/options.h"
#include "backends/slurm/slots.h"
#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

constexpr std::string_view kDefaultTemplate =
#include "job.sbatch.inc"
    ;

// sbatch reads these lines itself: it expands nothing, and ends one at a bare #.
std::string directive(const SbatchOption& option) {
  if (!option.value) return "#SBATCH " + option.name;
  const std::string& value = *option.value;
  const bool bare = shell_quote(value) == value;
  const std::string escaped = replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\"");
  return formatted("#SBATCH {}={}", option.name, bare ? value : "\"" + escaped + "\"");
}

std::string time_request(Duration limit) {
  const auto minutes = std::chrono::ceil<std::chrono::minutes>(limit).count();
  const std::string clock = formatted("{:02}:{:02}:00", minutes / 60 % 24, minutes % 60);
  return limit > 24h - 1min ? formatted("{}-{}", minutes / (24 * 60), clock) : clock;
}

std::string gpu_text(const JobSpec& spec, int gpus) {
  const std::string& type = slurm_of(spec).gpu_type;
  return formatted("{}{}{}", type, type.empty() ? "" : ":", gpus);
}

std::string memory_text(Bytes bytes) {
  constexpr std::int64_t kMebibyte = 1 << 20;
  return formatted("{}M", (bytes.count + kMebibyte - 1) / kMebibyte);
}

std::vector<SbatchOption> options_for(const JobSpec& spec, const std::string& id,
                                      const NodeRequest& request) {
  const SlurmSpec& slurm = slurm_of(spec);
  std::vector<SbatchOption> options;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) options.push_back({name, value});
  };
  // The name is how the job is found again if muster dies before it has noted the number.
  add("--job-name", id);
  if (spec.outlives_a_node()) {
    add("--nodes", formatted("{}-{}", spec.fewest_nodes(), spec.nodes_with_spares()));
    options.push_back({"--no-kill"});
  } else {
    add("--nodes", std::to_string(spec.nodes));
  }
  // --cpus-per-task would replace the site's DefCpuPerGPU, and --mincpus does not rise above that.
  // Room for a task is a CPU at least, though srun starts only one.
  // With a range of nodes, though, sbatch counts the tasks of the fewest, and gives no more nodes.
  if (!spec.outlives_a_node()) {
    add("--ntasks-per-node", std::to_string(spec.cpus_per_rank ? 1 : request.cpus));
  } else if (!spec.cpus_per_rank) {
    add("--mincpus", std::to_string(request.cpus));
  }
  if (spec.cpus_per_rank) add("--cpus-per-task", std::to_string(request.cpus));
  if (request.gpus > 0 && gpus_in_gres(slurm).empty())
    add("--gpus-per-node", gpu_text(spec, request.gpus));
  if (request.memory) add("--mem", memory_text(*request.memory));
  if (spec.time_limit) add("--time", time_request(*spec.time_limit));
  add("--partition", slurm.partition);
  add("--account", slurm.account);
  add("--qos", slurm.qos);
  add("--constraint", slurm.constraint);
  add("--exclude", slurm.exclude);
  add("--dependency", slurm.dependency);
  if (slurm.mail) {
    add("--mail-user", slurm.mail->user);
    add("--mail-type", slurm.mail->types.empty() ? "END,FAIL" : join(slurm.mail->types, ","));
  }
  const bool requeues = spec.failure_policy.max_disruptions > 0 || slurm.requeue_at_time_limit;
  options.push_back({requeues ? "--requeue" : "--no-requeue"});
  add("--open-mode", "append");
  for (const auto& text : slurm.options) {
    const SbatchOption option = SbatchOption::parse(text);
    if (!is_option(option, "--gres")) options.push_back(option);
  }
  add("--gres", completed_gres(slurm, request.gpus));
  return options;
}

std::string directives(const JobSpec& spec, const std::string& id, const NodeRequest& request) {
  Strings lines;
  for (const SbatchOption& option : options_for(spec, id, request))
    lines.push_back(directive(option));
  return join(lines, "\n");
}

std::string srun_words(const LaunchPlan& plan, const std::string& agent) {
  const JobSpec& spec = plan.job.spec;
  // --whole gives the step all that was granted, as long as it names no number of CPUs. A site's
  // default could bind the agent to one CPU, or kill the step as soon as one task ends.
  const std::string own = formatted(
      "--ntasks={} --ntasks-per-node=1 --whole --cpu-bind=none \\\n"
      "  --export=ALL --mpi=none --kill-on-bad-exit=0 --wait=0",
      spec.outlives_a_node() ? R"("$SLURM_JOB_NUM_NODES" --no-kill --overlap)"
                             : std::to_string(spec.nodes));
  const Strings container = container_words(plan, agent);
  return container.empty() ? own : own + " \\\n  " + shell_join(container);
}

}  // namespace

std::string_view default_template() { return kDefaultTemplate; }

Strings missing_placeholders(std::string_view text) {
  Strings missing{"${muster.directives}", "${muster.leader}", "${muster.srun}", "${muster.plan}"};
  std::erase_if(missing,
                [&](const std::string& placeholder) { return contains(text, placeholder); });
  return missing;
}

std::string render_script(const LaunchPlan& plan, const std::string& agent, std::string_view text) {
  // The plan is one line of JSON, so nothing in it can end its here-document.
  return substitute(text, {{"muster.directives",
                            directives(plan.job.spec, plan.id, request_for(plan.job.spec, 1))},
                           {"muster.leader", shell_quote(agent) + " lead --plan /dev/stdin"},
                           {"muster.ask", kAskCommand},
                           {"muster.srun", srun_words(plan, agent)},
                           {"muster.plan", to_json(plan)}});
}

std::string render_sweep_script(const SweepSpec& spec, const std::string& id, const Strings& driver,
                                std::string_view text) {
  JobSpec whole = spec.job;
  whole.nodes = spec.allocation.value_or(SweepAllocation{}).nodes.value_or(whole.nodes);
  whole.time_limit = spec.time_limit;
  const NodeRequest request = request_for(spec.job, trials_on_each_node(spec));
  // What follows -- is for a leader, and the driver passes over it.
  return substitute(text, {{"muster.directives", directives(whole, id, request)},
                           {"muster.leader", shell_join(driver) + " --"},
                           {"muster.ask", kAskCommand},
                           {"muster.srun", ""},
                           {"muster.plan", ""}});
}

Strings trial_submission(const JobSpec& spec, int nodes, const std::string& excluded) {
  Strings words{"sbatch", "--test-only", "--wrap=true"};
  for (const SbatchOption& option : options_for(spec, "muster", request_for(spec, 1))) {
    if (!is_option(option, "--dependency"))
      words.push_back(option.name + (option.value ? "=" + *option.value : ""));
  }
  words.push_back(formatted("--nodes={}", nodes));
  if (!excluded.empty()) words.push_back("--exclude=" + excluded);
  return words;
}

std::string excluded_by(std::string_view script) {
  std::string excluded;
  for (const std::string& line : split(script, '\n')) {
    if (!line.starts_with("#SBATCH")) continue;
    const Strings words = split(replace_all(replace_all(line, "=", " "), "\"", ""), ' ');
    const auto option = std::ranges::find_if(
        words, [](const std::string& it) { return it == "--exclude" || it == "-x"; });
    if (words.end() - option > 1) excluded = option[1];
  }
  return excluded;
}

std::string gpu_request(const JobSpec& spec) { return gpu_text(spec, spec.gpus_per_node()); }

std::string memory_request(const JobSpec& spec) {
  return memory_text(request_for(spec, 1).memory.value());
}

std::string literal_file_name(const std::string& path) {
  return can_be_named_to_slurm(path) ? replace_all(path, "%", "%%") : "/dev/null";
}

}  // namespace muster
