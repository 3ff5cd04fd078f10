#include "backends/slurm/requeue_state.h"

#include <algorithm>

#include "backends/slurm/allocation.h"
#include "common/os/late_files.h"
#include "common/os/network.h"

namespace muster {
namespace {

// Returns whether it did, which it does not if the directory exists.
bool create_directory(const LaunchPlan& plan, const JobHandle& own) {
  const JobRecord job{.id = plan.id,
                      .submit_time = wall_clock(),
                      .host = host_name(),
                      .idempotency_key = {},
                      .request_digest = {},
                      .job = plan.job};
  try {
    return static_cast<bool>(JobDirectory(plan.dir).create(job, own));
  } catch (const Error&) {
    if (!may_show_files_late(plan.dir) || !await_file(plan.dir)) throw;
    return false;
  }
}

}  // namespace

void claim_directory(LaunchPlan& plan, const JobHandle& own) {
  const JobDirectory directory(plan.dir);
  if (!path_exists(directory.record()) && create_directory(plan, own)) return;
  if (!await_file(directory.record()))
    throw_damaged(directory.record(), {ErrorKind::System, "it is missing"});
  // muster writes the script before it submits it, and a leader the handle with the directory.
  await_files(directory.path(), [&] {
    return path_exists(directory.handle()) || path_exists(directory.submitted());
  });
  const auto owner = read_record<JobHandle>(directory.handle());
  if (!owner || (owner->handle == own.handle && may_be_same_cluster(owner->cluster, own.cluster)))
    return;
  plan.id += "-" + own.handle;
  plan.dir += "-" + own.handle;
  claim_directory(plan, own);
}

Duration time_to_outlast(Timestamp last_heartbeat, Timestamp time, Duration node_timeout) {
  return std::clamp<Duration>(last_heartbeat + kHeartbeat + node_timeout - time, 0s, node_timeout);
}

RequeueState read_requeue_state(const LaunchPlan& plan, int launch) {
  const JobDirectory directory(plan.dir);
  if (const auto outcome = read_record<LaunchReport>(directory.outcome())) return {outcome->status};
  // The launch before has reported, unless it was killed in its first moments.
  if (const fs::path last = directory.launch(launch - 1).report();
      launch > 1 && may_show_files_late(last))
    await_file(last);
  const auto before = directory.newest_report();
  RequeueState result{before ? before->status_after_requeue(wall_clock()) : JobStatus{}};
  result.status.id = plan.id;
  result.status.dir = plan.dir;
  if (!before || is_final(result.status.phase)) return result;

  const JobSpec& spec = plan.job.spec;
  const Verdict cause = before->cause_of_requeue();
  result.refusal = too_many_disruptions(spec, result.status.disruptions, cause);
  if (cause.reason == Reason::NodeLost) {
    const Duration timeout = spec.failure_policy.node_timeout;
    const auto own = modified_at(directory.launch(launch).heartbeat());
    const auto last = modified_at(directory.launch(before->launch).heartbeat());
    result.wait = own && last ? time_to_outlast(*last, *own, timeout) : timeout;
  }
  return result;
}

}  // namespace muster
