#include "rendezvous.h"

#include <cstdint>
#include <random>
#include <span>
#include <sstream>
#include <utility>

#include "tcp.h"

namespace muster::runtime {
namespace {

constexpr std::chrono::seconds kGreetingTimeout{10};

enum class Channel : std::uint32_t { Data, Notices };

// Opens each connection. The ticket comes from the listener's entry in the book, which keeps out
// port scanners and the ranks of other jobs.
struct Greeting {
  std::uint32_t ticket = 0;
  Channel channel = Channel::Data;
};

Link call(int rank, const std::string& entry, const Route& route) {
  Endpoint endpoint;
  std::uint32_t ticket = 0;
  std::istringstream(entry) >> endpoint.host >> endpoint.port >> ticket;
  endpoint.host = host_to_dial(endpoint.host, route);

  const auto open = [&](Channel channel) {
    Descriptor socket;
    try {
      socket = dial(endpoint);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error("rank " + std::to_string(rank) + ": " + error.what() +
                               "; check that it is running and that no firewall is in the way");
    }
    const Greeting greeting{ticket, channel};
    if (!send_all(socket, std::as_bytes(std::span(&greeting, 1)), after(kGreetingTimeout))) {
      throw PeerLost(rank, "start-up");
    }
    return socket;
  };
  Link link;
  link.data = open(Channel::Data);
  link.notices = open(Channel::Notices);
  return link;
}

Link answer(int rank, const Descriptor& listener, std::uint32_t ticket, Deadline deadline) {
  Link link;
  while (!link.data || !link.notices) {
    Descriptor socket = accept_before(listener, deadline);
    if (!socket) {
      throw std::runtime_error("timed out waiting for rank " + std::to_string(rank) +
                               " to connect; look at that rank's output for the cause");
    }
    Greeting greeting;
    const auto bytes = std::as_writable_bytes(std::span(&greeting, 1));
    if (receive_all(socket, bytes, after(kGreetingTimeout)) && greeting.ticket == ticket) {
      (greeting.channel == Channel::Data ? link.data : link.notices) = std::move(socket);
    }
  }
  return link;
}

}  // namespace

std::string host_to_dial(const std::string& advertised, const Route& own_route) {
  return is_loopback(advertised) ? own_route.master : advertised;
}

Ring connect_ring(int rank, int size, const Route& route, AddressBook& book,
                  std::chrono::milliseconds timeout) {
  const Descriptor listener = listen_anywhere();
  const std::uint32_t ticket = std::random_device()();
  book.publish(rank, route.local + " " + std::to_string(local_endpoint(listener).port) + " " +
                         std::to_string(ticket));

  // Calling first cannot deadlock: the kernel completes a connection before it is accepted.
  const int next_rank = (rank + 1) % size;
  Link next = call(next_rank, book.look_up(next_rank), route);
  Link previous = answer((rank + size - 1) % size, listener, ticket, after(timeout));
  Ring ring(rank, size, std::move(previous), std::move(next), timeout);
  ring.barrier();
  return ring;
}

}  // namespace muster::runtime
