#include "worker/leader/succession.h"

#include <algorithm>

#include "common/network.h"

namespace muster {

void claim_directory(LaunchPlan& plan, const std::string& handle) {
  const auto owner = read_record<Receipt>(JobDirectory(plan.dir).receipt());
  if (owner && owner->handle != handle) {
    plan.id += "-" + handle;
    plan.dir += "-" + handle;
  }
  const JobDirectory directory(plan.dir);
  if (path_exists(directory.record())) return;
  const Fd creating = directory.create({.id = plan.id,
                                        .submit_time = wall_clock(),
                                        .host = host_name(),
                                        .idempotency_key = {},
                                        .request_digest = {},
                                        .job = plan.job},
                                       Receipt{.handle = handle});
  if (!creating) {  // Another submission of the script came first.
    if (!path_exists(directory.record()))
      throw_damaged(directory.record(), {Fault::System, "it is missing"});
    claim_directory(plan, handle);
  }
}

Duration time_to_outlast(Timestamp last_heartbeat, Timestamp time, Duration node_timeout) {
  return std::clamp<Duration>(last_heartbeat + kHeartbeat + node_timeout - time, 0s, node_timeout);
}

Inheritance inherit(const LaunchPlan& plan, int launch) {
  const JobDirectory directory(plan.dir);
  if (const auto ending = read_record<LaunchReport>(directory.ending())) return {ending->status};
  const auto before = directory.newest_report();
  Inheritance result{before ? before->status_after_requeue(wall_clock()) : JobStatus{}};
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
