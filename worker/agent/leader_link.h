#pragma once

#include <memory>
#include <string>

#include "common/http/message.h"
#include "common/os/mailbox.h"
#include "worker/agent/lease.h"
#include "worker/protocol/messages.h"

namespace muster {

// An agent's connection to its leader. Its threads do the waiting, so that a slow network never
// keeps the agent from its ranks.
class LeaderLink {
 public:
  // Fetches the briefing unless it is given one, and throws if it cannot. Each answer to a report
  // renews `lease`.
  LeaderLink(const Endpoint& leader, std::string key, int node, Lease lease,
             const Briefing* own = nullptr);

  [[nodiscard]] const Briefing& briefing() const;
  Mailbox<DesiredState>& desired();
  // Replaces any report that has not been sent yet. The latest is repeated as the heartbeat.
  void report(NodeReport report, bool urgent);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

// One try at each of the first few addresses, until one takes it.
void send_farewell(const LeaderAddress& leader, const std::string& key, int node,
                   const std::string& how);

}  // namespace muster
