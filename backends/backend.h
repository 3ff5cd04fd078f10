// A backend gets nodes and starts a leader on them. What happens after that is the leader's, so
// that failures behave alike everywhere. This is the half that controllers use.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/cluster_client.h"
#include "jobspec/api/finding.h"
#include "jobspec/plan/rank_plan.h"
#include "store/job_directory.h"

namespace muster {

// The `muster run` or the sweep that a job belongs to.
struct Foreground {
  int lifeline = -1;  // the read end of a pipe that closes when it dies, if any
  bool passes_input = true;
};

// A trial's part of its sweep's allocation.
struct Slot {
  Strings hosts;
  int first_gpu = 0;  // among the allocation's on each of them
};

struct Submission {
  JobDirectory directory;  // where `submitted` holds what render() gave
  const JobSpec& spec;
  Environment environment;  // the ranks' to inherit
  std::optional<Foreground> foreground;
  int lock = -1;  // while any process holds it, the job counts as being submitted
  std::optional<Slot> slot = {};
  std::function<bool()> is_unwanted = {};  // asked during a submission that takes long
  const LaunchPlan* plan = nullptr;        // what was rendered, unless that is a sweep's driver
};

struct Observation {
  // A scheduler that does not answer gives Unknown, never Gone.
  enum class State { Unknown, Queued, Active, Suspended, Gone };
  State state = State::Unknown;
  std::string message = {};             // why it waits, or is Unknown
  std::optional<Outcome> outcome = {};  // if it is Gone, and the backend knows why
  bool is_out_of_touch = false;         // Unknown, because its host cannot be reached
};

struct Pulled {
  int files = 0;
  int fetched = 0;  // the others were here already
  std::int64_t bytes = 0;
  Strings left_out = {};   // each with the reason
  Strings set_aside = {};  // the new names of what was in the way
};

// Of a backend that ships files: what a job has on its host.
class RemoteFiles {
 public:
  virtual ~RemoteFiles() = default;
  virtual Pulled pull(const JobRecord& job, const fs::path& folder) = 0;
  // Whether `pull` would find any file.
  virtual bool has_results(const JobRecord& job) = 0;
  virtual void remove(const JobRecord& job, bool only_checkpoints) = 0;
  // For a job that a server has described, and that may be anyone's. Throws if reaching its host
  // could do harm here.
  virtual void refuse_if_unsafe(const TrainingJob& job) const = 0;
};

// The allocation that a sweep's driver is in, divided among its trials.
struct DividedAllocation {
  std::vector<Slot> slots;  // at least one, in the order in which to fill them
  int cpus = 1;             // of all nodes
};

class Backend;
class ClusterBackend;

// Of a backend that has allocations. BackendKind::allocation_in tells whether we are in one.
class Allocations {
 public:
  virtual ~Allocations() = default;
  // Runs each job within the allocation that its submitter is in.
  virtual Backend& steps() = 0;
  // Sets `allocation.nodes`, if it is unset and the trials share an allocation.
  virtual void choose_size(SweepSpec& spec) const = 0;
  // What to submit for an allocation in which `driver` runs the sweep. No I/O.
  [[nodiscard]] virtual std::string render_sweep(const SweepSpec& spec, const std::string& id,
                                                 const Strings& driver) const = 0;
  // Throws ErrorKind::Usage if `environment` is in none, or in one that fits no trial.
  [[nodiscard]] virtual DividedAllocation divide(const SweepSpec& spec,
                                                 const Environment& environment) const = 0;
};

// A backend's part in `muster doctor`, which turns a job into a short one that examines its nodes.
class DoctorChecks {
 public:
  virtual ~DoctorChecks() = default;

  // These are called whichever backend the job has, since a job may hold a section for each.
  // Values for the fields of its section that a job must have, so that doctor needs no file.
  [[nodiscard]] virtual Value section_defaults() const { return {}; }
  // Takes out what only the user's own command needed.
  virtual void adapt_checkup(JobSpec& /*spec*/) const {}

  // These are called only for the job's own backend.
  [[nodiscard]] virtual std::optional<Finding> check_access(
      const TrainingJob& /*job*/, const ClusterOptions& /*cluster*/) const {
    return std::nullopt;
  }
  // Throws if the job cannot run on what section_defaults gave it.
  virtual void require_runnable(const JobSpec& /*spec*/) const {}
};

// Only submit and observe are required.
class Backend {
 public:
  virtual ~Backend() = default;

  // If it throws, nothing was started; but after ErrorKind::Unavailable, something may yet start.
  virtual JobHandle submit(const Submission& submission) = 0;
  // A job has no handle if its submitter died, and may have been started even so.
  virtual Observation observe(const JobDirectory& directory, const JobRecord& job) = 0;

  // What would keep the job from running here, found before anything is started.
  [[nodiscard]] virtual Problems check(const JobSpec& /*spec*/,
                                       const Environment& /*environment*/) const {
    return {};
  }
  // The nodes that the job could get, for `muster plan`. By default, stand-ins.
  [[nodiscard]] virtual std::vector<NodeOffer> preview(const JobSpec& spec,
                                                       const Environment& environment) const;
  // Exactly what is submitted: by default the plan, for `muster-agent lead --plan`. No I/O.
  [[nodiscard]] virtual std::string render(const LaunchPlan& plan) const;
  // Throws if the place where the job is to run cannot be used, before the job exists.
  virtual void reach(const JobSpec& /*spec*/) {}
  // Called once the request to stop is in the directory, which is all that a leader needs.
  virtual void cancel(const JobDirectory& /*directory*/, const JobRecord& /*job*/) {}
  // Whether only this backend gives such a handle. It tells whose a damaged job is.
  [[nodiscard]] virtual bool recognises(const JobHandle& /*handle*/) const { return false; }
  // A command that runs muster-agent with `arguments` on the node of a running rank, with our input
  // and output. Empty if it cannot get there.
  [[nodiscard]] virtual Strings agent_command_at(const TrainingJob& /*job*/,
                                                 const RankStatus& /*rank*/,
                                                 const Strings& /*arguments*/,
                                                 const ClusterOptions& /*cluster*/) const {
    return {};
  }
  // Null if it has none of its own.
  [[nodiscard]] virtual const DoctorChecks* doctor_checks() const { return nullptr; }

  // Null unless its capabilities promise them.
  virtual RemoteFiles* remote_files() { return nullptr; }
  virtual Allocations* allocations() { return nullptr; }
  virtual ClusterBackend* cluster() { return nullptr; }
};

// A backend without `has_job_directory`. Its jobs are submitted to its cluster, and a home has
// none.
class ClusterBackend : public Backend {
 public:
  [[nodiscard]] virtual std::shared_ptr<ClusterClient> connect(
      const ClusterOptions& options) const = 0;

  ClusterBackend* cluster() final { return this; }
  JobHandle submit(const Submission& submission) final;
  Observation observe(const JobDirectory& /*directory*/, const JobRecord& /*job*/) final {
    return {Observation::State::Gone};
  }
};

struct BackendContext {
  fs::path home = {};
  BackendSections profile = {};
};

// registry.cpp defines it.
std::unique_ptr<Backend> make_backend(BackendKind kind, const BackendContext& context);

// muster-agent, beside the running program.
std::string agent_program();

// For a process that runs in another folder than its submitter.
Environment with_absolute_lease_folder(Environment environment);

}  // namespace muster
