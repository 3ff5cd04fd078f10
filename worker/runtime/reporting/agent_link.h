#pragma once

#include <string>

#include "base/descriptor.h"

namespace muster::runtime {

// Writes lines to this rank's agent. It never waits and never fails: an agent that is absent, gone
// or far behind costs whole lines and nothing else.
class AgentLink {
 public:
  // `socket_name` is a path, or an abstract name after an `@`. Empty means that there is no agent.
  explicit AgentLink(const std::string& socket_name);

  explicit operator bool() const { return static_cast<bool>(socket_); }

  // Before any line.
  void pass(const Descriptor& file);
  void send(const std::string& line);

 private:
  Descriptor socket_;
  std::string unsent_;
};

}  // namespace muster::runtime
