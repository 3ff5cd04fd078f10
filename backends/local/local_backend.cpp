#include <unistd.h>

#include "backends/backend.h"
#include "common/os/network.h"
#include "store/detached_start.h"
#include "worker/devices/check_scripts.h"
#include "worker/devices/gpu_tool.h"
#include "worker/devices/gpus.h"

namespace muster {
namespace {

constexpr int kMostLocalNodes = 256;
constexpr int kMostLocalRanks = 1024;

void check_gpus(const JobSpec& spec, const Environment& environment, Problems& problems) {
  const int needed = spec.nodes_with_spares() * spec.gpus_per_node();
  if (needed == 0) return;
  const GpuPool pool = find_gpus(environment);
  if (std::ssize(pool.gpus) >= needed) return;
  problems.push_back({"spec.gpusPerRank",
                      formatted("the job needs {}, and this machine has {} ({})",
                                counted(needed, "GPU"), pool.gpus.size(), pool.origin),
                      pool.gpus.empty()
                          ? "set `gpusPerRank: 0` to run on the CPU, or choose another backend"
                          : "use fewer ranks, or let them share with a fraction such as 0.5"});
}

void check_memory(const JobSpec& spec, Problems& problems) {
  constexpr double kGibibyte = 1 << 30;
  if (!spec.memory_per_rank) return;
  const auto needed = static_cast<double>(spec.memory_per_rank->count * spec.ranks_per_node);
  const auto installed = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (needed <= installed) return;
  problems.push_back({"spec.memoryPerRank",
                      formatted("a node's ranks need {:.1f}Gi, and this machine has {:.1f}Gi",
                                needed / kGibibyte, installed / kGibibyte),
                      "lower it, or use fewer ranks"});
}

// Found out now, and not on the night that the job fails.
void check_notify(const JobSpec& spec, const Environment& environment, Problems& problems) {
  if (!spec.notify) return;
  Environment seen = spec.env;
  seen.insert(environment.begin(), environment.end());
  if (spec.notify->webhook && python_in_path(seen).empty()) {
    problems.push_back({"spec.notify.webhook", "Python sends it, and there is none in PATH",
                        "install python3, or use `notify.command`"});
  }
  const std::string program = spec.notify->command.empty() ? "" : spec.notify->command[0];
  if (program.empty()) return;
  if (contains(program, "/") ? access((fs::path(spec.working_dir) / program).c_str(), X_OK) != 0
                             : !is_in_path(seen, program)) {
    problems.push_back({"spec.notify.command[0]", printable(program) + " is not a program here",
                        "name one in PATH, or give its path; each argument is an item of its own"});
  }
}

// Runs jobs as processes of this machine.
class LocalBackend : public Backend {
 public:
  explicit LocalBackend(fs::path home) : home_(std::move(home)) {}

  [[nodiscard]] Problems check(const JobSpec& spec, const Environment& environment) const override {
    Problems problems;
    if (spec.nodes_with_spares() > kMostLocalNodes || spec.world_size() > kMostLocalRanks) {
      problems.push_back({"spec.nodes",
                          formatted("one machine runs {} nodes and {} ranks at most",
                                    kMostLocalNodes, kMostLocalRanks),
                          "rehearse with fewer, as in --nodes 2"});
    }
    if (!is_folder(spec.working_dir)) {
      problems.push_back({"spec.workingDir", spec.working_dir + " is not a folder",
                          "create it; a relative path starts at the job file"});
    }
    check_gpus(spec, environment, problems);
    check_memory(spec, problems);
    check_notify(spec, environment, problems);
    return problems;
  }

  [[nodiscard]] std::vector<NodeOffer> preview(const JobSpec& spec,
                                               const Environment& environment) const override {
    Environment seen = spec.env;
    seen.insert(environment.begin(), environment.end());
    const GpuPool pool = find_gpus(seen);
    auto offers = split_machine(spec, host_name(), pool.ids());
    for (NodeOffer& offer : offers) offer.gpu_fault = pool.fault;
    return offers;
  }

  JobHandle submit(const Submission& submission) override {
    Spawn leader{.command = {agent_program(), "lead", "--plan", submission.directory.submitted()},
                 .environment = with_absolute_lease_folder(submission.environment)};
    // Writing and compiling the probe for each job would be most of what a short one costs.
    leader.environment["MUSTER_PROBE_FOLDER"] = home_ / "probes";
    const auto& foreground = submission.foreground;
    if (foreground && foreground->lifeline >= 0) {
      leader.command.insert(leader.command.end(),
                            {"--lifeline", std::to_string(foreground->lifeline)});
      leader.inherit.push_back(foreground->lifeline);
    }
    if (foreground && foreground->passes_input) {
      leader.command.emplace_back("--pass-input");
      leader.input = STDIN_FILENO;
    }
    start_launch_here(submission.directory.launch(1), std::move(leader), !foreground);
    return {};
  }

  Observation observe(const JobDirectory& directory, const JobRecord& job) override {
    using enum Observation::State;
    if (is_locked(directory.launch(1).alive())) return {Active};
    // Not every shared file system shows one machine's locks to another.
    const auto cancel = read_record<CancelRequest>(directory.cancel_request());
    if (job.host == host_name() || (cancel && cancel->force)) return {Gone};
    return {Unknown, formatted("It was started on {}, and cannot be checked from here.", job.host)};
  }

 private:
  fs::path home_;
};

}  // namespace

std::unique_ptr<Backend> make_local_backend(const BackendContext& context) {
  return std::make_unique<LocalBackend>(context.home);
}

}  // namespace muster
