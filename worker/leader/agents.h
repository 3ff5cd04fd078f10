#pragma once

#include "worker/leader/supervisor.h"

namespace muster {

// A launch's agents, as processes that may end.
class Agents {
 public:
  virtual ~Agents() = default;
  // Tells the supervisor of any that have ended. Returns whether any child of the leader is left.
  virtual bool reap(Supervisor& supervisor, Moment time) = 0;
};

}  // namespace muster
