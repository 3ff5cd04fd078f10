#pragma once

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/descriptor.h"

// Every socket here is non-blocking, and none raises SIGPIPE.
namespace muster::runtime {

using Deadline = std::chrono::steady_clock::time_point;

inline Deadline after(std::chrono::milliseconds wait) {
  return std::chrono::steady_clock::now() + wait;
}

struct Endpoint {
  std::string host;
  std::uint16_t port = 0;
};

std::string to_string(const Endpoint& endpoint);
bool is_loopback(const std::string& numeric_host);

// Both give numeric hosts.
Endpoint local_endpoint(const Descriptor& socket);
Endpoint remote_endpoint(const Descriptor& socket);

// Listens on a free port of every interface, IPv4 and IPv6.
Descriptor listen_anywhere();

// Empty if nobody has called by the deadline.
Descriptor accept_before(const Descriptor& listener, Deadline deadline);

// Tries each of the host's addresses once. Throws std::runtime_error.
Descriptor dial(const Endpoint& endpoint);

// Tries every 5 ms until something listens there; the name need not resolve yet.
// Throws std::runtime_error at the deadline.
Descriptor dial_when_listening(const Endpoint& endpoint, Deadline deadline);

// Ends the connection a minute after its peer's machine has gone without a word.
void keep_alive(const Descriptor& socket);

// False if the deadline came first.
bool wait_for(std::span<pollfd> events, Deadline deadline);

// These move what they can without waiting and drop it from `rest`. False: the peer is gone.
bool send_some(const Descriptor& socket, std::span<const std::byte>& rest);
bool receive_some(const Descriptor& socket, std::span<std::byte>& rest);

// False if the peer is gone or the deadline came first.
bool send_all(const Descriptor& socket, std::span<const std::byte> bytes, Deadline deadline);
bool receive_all(const Descriptor& socket, std::span<std::byte> bytes, Deadline deadline);

}  // namespace muster::runtime
