// What `muster-agent lead` does on a host, once it knows which it is. Both return the exit code.
#pragma once

#include "backends/hosts/rendezvous_server.h"
#include "worker/leader/leader.h"

namespace muster {

// The first host leads the job. With `doubt`, the endpoint may be another host's, which then
// refuses that request.
int lead_hosts(const LaunchPlan& plan, LeaderOptions options,
               std::unique_ptr<RendezvousServer> rendezvous,
               const std::optional<JoinRequest>& doubt);

// Any other runs its agent, and copies the leader's status into its own job's directory.
Outcome follow_first_host(const LaunchPlan& plan, const Welcome& welcome, int alive,
                          StopRequests& stop_requests, Recorder& recorder, JobStatus& status);

// Leaves in the launch's directory all that this host's agent needs.
void brief_own_agent(const LaunchPlan& plan, const std::string& key, const LeaderAddress& leader);

// Whether nobody has asked for the stop, and the host's `muster run` has been killed.
bool is_abandoned(const LaunchPlan& plan, const StopRequest& request);
constexpr const char* kHowAbandoned = "was ended, because its `muster run` was killed";

}  // namespace muster
