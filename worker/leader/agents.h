#pragma once

#include "worker/leader/supervisor.h"

namespace muster {

// A launch's agents, as processes that may end.
class Agents {
 public:
  virtual ~Agents() = default;
  // Tells the supervisor of any that have ended. Returns whether any child of the leader is left.
  virtual bool reap(Supervisor& supervisor, Moment time) = 0;
  // Whether some were started by others, so that only the leader's word can send them away.
  [[nodiscard]] virtual bool has_external_agents() const { return false; }
  // Whether killing the leader's descendants ends them all.
  [[nodiscard]] virtual bool are_all_here() const { return true; }
};

}  // namespace muster
