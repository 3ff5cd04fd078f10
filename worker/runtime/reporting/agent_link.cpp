#include "reporting/agent_link.h"

#include <cstddef>
#include <span>

#include "base/unix_socket.h"
#include "collectives/tcp.h"

namespace muster::runtime {

constexpr std::size_t kMaxUnsentBytes = 64 << 10;

AgentLink::AgentLink(const std::string& socket_name) : socket_(connect_to(socket_name)) {}

void AgentLink::pass(const Descriptor& file) {
  if (socket_ && !send_descriptor(socket_, file)) socket_ = {};
}

void AgentLink::send(const std::string& line) {
  if (!socket_) return;
  // Old news gives way to new. The first line stays, because part of it may have been sent.
  if (unsent_.size() > kMaxUnsentBytes) unsent_.erase(unsent_.find('\n') + 1);
  unsent_ += line + "\n";
  auto rest = std::as_bytes(std::span(unsent_));
  if (!send_some(socket_, rest)) socket_ = {};
  unsent_.erase(0, unsent_.size() - rest.size());
}

}  // namespace muster::runtime
