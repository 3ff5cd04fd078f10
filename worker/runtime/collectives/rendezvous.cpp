#include "collectives/rendezvous.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <span>
#include <utility>

#include "base/unix_socket.h"
#include "collectives/tcp.h"

namespace muster::runtime {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Host, machine, node, cpus, cpu_quota, threads)

namespace {

// Of everything that ranks send each other, and of their shared memory.
constexpr int kProtocolVersion = 1;
constexpr std::chrono::seconds kGreetingTimeout{10};
// Within a node, a round's data stays in the last-level cache. Less was measured to be slower.
constexpr std::size_t kChunkBytes = 1 << 20;
// Between nodes, each hop must carry enough to be worth its latency.
constexpr std::size_t kChunkBytesForEachNode = 512 << 10;
constexpr std::size_t kLargestChunk = 8 << 20;

struct Entry {
  int version = kProtocolVersion;
  int size = 0;
  std::string address;
  std::uint16_t port = 0;
  std::string socket;
  std::uint64_t ticket = 0;  // Keeps out port scanners, and the ranks of other jobs.
  Host host;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Entry, version, size, address, port, socket, ticket, host)

enum class Channel : std::uint64_t { Data, Notices, Memory };

// Opens each connection.
struct Greeting {
  std::uint64_t ticket = 0;
  Channel channel = Channel::Data;
};

std::uint64_t random_number() {
  std::random_device random;
  return std::uint64_t{random()} << 32 | random();
}

// Through rank 0, so that the store answers twice for each rank and not once for each pair.
std::vector<Entry> exchange_entries(const Newcomer& self, const Entry& own, AddressBook& book) {
  const auto text = [](const nlohmann::json& value) {
    return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  book.publish(self.rank, text(own));
  if (self.rank == 0) {
    nlohmann::json all;
    for (int rank = 0; rank < self.size; ++rank) {
      all.push_back(nlohmann::json::parse(book.look_up(rank)));
    }
    book.publish(self.size, text(all));
  }
  const auto all = nlohmann::json::parse(book.look_up(self.size));
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].at("version") == kProtocolVersion && all[rank].at("size") == self.size) continue;
    throw std::runtime_error("rank " + std::to_string(rank) +
                             " has another WORLD_SIZE, or another version of muster::ddp; start "
                             "the same program in the same way on every node");
  }
  return all.get<std::vector<Entry>>();
}

Layout layout_of(const std::vector<Entry>& entries) {
  Layout layout;
  std::map<std::string, std::size_t> known;
  for (int rank = 0; rank < std::ssize(entries); ++rank) {
    const Entry& entry = entries[rank];
    const std::string name =
        entry.host.node.empty() ? std::to_string(rank) : entry.address + " " + entry.host.node;
    const auto [node, is_new] = known.try_emplace(name, layout.size());
    if (is_new) layout.emplace_back();
    layout[node->second].push_back(rank);
  }
  return layout;
}

void greet(const Descriptor& socket, int rank, const Greeting& greeting) {
  if (!socket || !send_all(socket, std::as_bytes(std::span(&greeting, 1)), after(kGreetingTimeout)))
    Failure::lost(rank, "start-up").raise();
}

// The next caller that has the ticket.
std::pair<Descriptor, Channel> answer(const Descriptor& listener, std::uint64_t ticket,
                                      const std::string& whom, Deadline deadline) {
  while (true) {
    Descriptor socket = accept_before(listener, deadline);
    if (!socket) Failure::timeout(whom, "start-up").raise();
    Greeting greeting;
    const auto bytes = std::as_writable_bytes(std::span(&greeting, 1));
    if (receive_all(socket, bytes, after(kGreetingTimeout)) && greeting.ticket == ticket) {
      return {std::move(socket), greeting.channel};
    }
  }
}

Link call_head(int rank, const Entry& entry, const Route& route) {
  Link link;
  try {
    const Endpoint endpoint{host_to_dial(entry.address, route), entry.port};
    link = {dial(endpoint), dial(endpoint)};
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("rank " + std::to_string(rank) + ": " + error.what() +
                             "; check that it is running and that no firewall is in the way");
  }
  greet(link.data, rank, {entry.ticket, Channel::Data});
  greet(link.notices, rank, {entry.ticket, Channel::Notices});
  keep_alive(link.data);
  return link;
}

Link answer_head(int rank, const Descriptor& listener, std::uint64_t ticket, Deadline deadline) {
  Link link;
  while (!link.data || !link.notices) {
    auto [socket, channel] = answer(listener, ticket, "rank " + std::to_string(rank), deadline);
    (channel == Channel::Data ? link.data : link.notices) = std::move(socket);
  }
  keep_alive(link.data);
  return link;
}

void hand_out(const Descriptor& memory, const std::vector<int>& members, const Descriptor& listener,
              std::uint64_t ticket, Deadline deadline) {
  for (std::size_t served = 1; served < members.size();) {
    const Descriptor socket =
        answer(listener, ticket, "one of " + name_ranks(members), deadline).first;
    if (is_of_this_user(socket) && send_descriptor(socket, memory)) ++served;
  }
}

Descriptor fetch_memory(int head, const Entry& entry, Deadline deadline) {
  const Descriptor socket = connect_to(entry.socket);
  greet(socket, head, {entry.ticket, Channel::Memory});
  pollfd events[] = {{socket.get(), POLLIN, 0}};
  if (!wait_for(events, deadline)) {
    Failure::timeout("rank " + std::to_string(head), "start-up").raise();
  }
  Descriptor memory = receive_descriptor(socket);
  if (!memory) Failure::lost(head, "start-up").raise();
  return memory;
}

}  // namespace

std::string host_to_dial(const std::string& advertised, const Route& own_route) {
  return is_loopback(advertised) ? own_route.master : advertised;
}

Communicator connect_ranks(const Newcomer& self, AddressBook& book) {
  // Who is a head is known only later, so all listen.
  const Descriptor tcp_listener = listen_anywhere();
  Entry own{.size = self.size,
            .address = self.route.local,
            .port = local_endpoint(tcp_listener).port,
            .socket = "@muster-collectives-" + std::to_string(random_number()),
            .ticket = random_number(),
            .host = self.host};
  const Descriptor unix_listener = listen_at(own.socket);
  if (!unix_listener) own.host.node.clear();
  const std::vector<Entry> entries = exchange_entries(self, own, book);
  const Deadline deadline = after(self.timeout);

  std::vector<Host> hosts;
  hosts.reserve(entries.size());
  for (const Entry& entry : entries) hosts.push_back(entry.host);
  const Crowding crowding = crowding_of(own.host, hosts);
  Communicator::Parts parts{.rank = self.rank,
                            .layout = layout_of(entries),
                            .has_spare_cores = crowding.core_to_spare_for_each};
  parts.patience = {self.timeout, crowding.core_for_each_rank, parts.is_leaving.get()};

  const Layout& layout = parts.layout;
  const auto members = std::ranges::find_if(
      layout, [&](const auto& ranks) { return std::ranges::binary_search(ranks, self.rank); });
  const auto index = static_cast<int>(std::ranges::find(*members, self.rank) - members->begin());
  const std::size_t nodes = layout.size();
  const std::size_t chunk_bytes =
      nodes == 1 ? kChunkBytes : std::min(nodes * kChunkBytesForEachNode, kLargestChunk);

  Descriptor memory;
  if (index > 0) {
    memory = fetch_memory(members->front(), entries[members->front()], deadline);
  } else if (members->size() > 1) {
    memory = create_shared_memory(Node::bytes_needed(members->size(), chunk_bytes));
  }
  parts.node.emplace(*members, index, chunk_bytes, memory);
  if (index == 0) hand_out(memory, *members, unix_listener, own.ticket, deadline);

  if (index == 0 && nodes > 1) {
    const auto node = static_cast<std::size_t>(members - layout.begin());
    const int next = layout[(node + 1) % nodes].front();
    const int previous = layout[(node + nodes - 1) % nodes].front();
    // Calling first cannot deadlock: the kernel completes a connection before it is accepted.
    Link to_next = call_head(next, entries[next], self.route);
    Link to_previous = answer_head(previous, tcp_listener, own.ticket, deadline);
    parts.ring.emplace(layout, static_cast<int>(node), std::move(to_previous), std::move(to_next));
  }
  Communicator communicator(std::move(parts));
  communicator.run({}, {});
  return communicator;
}

}  // namespace muster::runtime
