#pragma once

#include <memory>
#include <optional>

#include "worker/leader/agents.h"
#include "worker/leader/recorder.h"
#include "worker/leader/stop_requests.h"

namespace muster {

// What a leader does differently on each backend. The calls come in the
// order in which they stand here.
class LeaderPlatform {
 public:
  virtual ~LeaderPlatform() = default;

  // Waits for whatever must come before the roll call. Returns the ending if this launch should
  // start nothing. It leaves `status` final if the job had already ended.
  virtual std::optional<Outcome> prepare(JobStatus& status, StopRequests& stop_requests) = 0;
  // `facts` come as they are for one machine.
  virtual void complete(LaunchFacts& /*facts*/) const {}
  virtual std::unique_ptr<Agents> start_agents(const LaunchFacts& facts, int leader_port) = 0;
  // Whether the next call of on_tick may take as long as a scheduler does to answer.
  [[nodiscard]] virtual bool may_ask_scheduler(
      const Supervisor& /*supervisor*/, const std::optional<StopRequest>& /*request*/) const {
    return false;
  }
  // On each turn of the leader's loop. It decides what a request to stop means.
  virtual void on_tick(Supervisor& supervisor, const std::optional<StopRequest>& request,
                       Moment time) = 0;
  // Whether start_agents may be called again, once the leader has killed all below it.
  [[nodiscard]] virtual bool can_replace_agents() const { return false; }
  // Once the supervisor has ended.
  virtual void review(Supervisor& /*supervisor*/, Moment /*time*/) {}
  // How the launch really ended, given the leader's own view. Its processes are gone.
  virtual Outcome conclude(Outcome own, const JobStatus& status) = 0;
  // After the ending is recorded.
  virtual void before_exit(const Outcome& /*outcome*/) {}
};

}  // namespace muster
