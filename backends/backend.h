// A backend gets nodes and starts a leader on them. What happens after that is the leader's, so
// that failures behave alike everywhere.
#pragma once

#include <optional>
#include <string>
#include <vector>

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
};

struct Observation {
  // A scheduler that does not answer gives Unknown, never Gone.
  enum class State { Unknown, Queued, Active, Suspended, Gone };
  State state = State::Unknown;
  std::string message = {};             // why it waits, or is Unknown
  std::optional<Outcome> outcome = {};  // if it is Gone, and the backend knows why
};

struct Pulled {
  int files = 0;
  int fetched = 0;  // the others were here already
  std::int64_t bytes = 0;
  Strings left_out = {};   // each with the reason
  Strings set_aside = {};  // the new names of what was in the way
};

class Backend {
 public:
  virtual ~Backend() = default;

  // What would keep the job from running here, found before anything is started.
  [[nodiscard]] virtual Problems check(const JobSpec& spec,
                                       const Environment& environment) const = 0;
  // The nodes that the job could get, for `muster plan`.
  [[nodiscard]] virtual std::vector<NodeOffer> preview(const JobSpec& spec,
                                                       const Environment& environment) const = 0;
  // Exactly what is submitted. No I/O.
  [[nodiscard]] virtual std::string render(const LaunchPlan& plan) const = 0;
  // Throws if the place where the job is to run cannot be used, before the job exists.
  virtual void reach(const JobSpec& /*spec*/) {}
  // If it throws, nothing was started; but after ErrorKind::Unavailable, something may yet start.
  virtual JobHandle submit(const Submission& submission) = 0;
  // A job has no handle if its submitter died, and may have been started even so.
  virtual Observation observe(const JobDirectory& directory, const JobRecord& job) = 0;
  // Called once the request to stop is in the directory, which is all that a leader needs.
  virtual void cancel(const JobDirectory& /*directory*/, const JobRecord& /*job*/) {}

  // These two are for a job whose files are not in its directory here.
  virtual void delete_remote_files(const JobRecord& /*job*/, bool /*only_checkpoints*/) {}
  virtual std::optional<Pulled> pull(const JobRecord& /*job*/, const fs::path& /*folder*/) {
    return std::nullopt;
  }
};

// muster-agent, beside the running program.
std::string agent_program();

// For a preview of nodes that are not known until a scheduler grants them.
std::vector<NodeOffer> stand_in_nodes(const JobSpec& spec);

}  // namespace muster
