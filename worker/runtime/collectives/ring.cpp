#include "collectives/ring.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/share.h"
#include "collectives/tcp.h"

namespace muster::runtime {
namespace {

using namespace std::chrono_literals;

// A neighbour's notice, or the end of that connection, is on its way by the time its data stops.
constexpr auto kNoticeTimeout = 1s;
constexpr auto kLongestPoll = 100ms;
constexpr std::size_t kBroadcastPieceBytes = 256 << 10;

struct Envelope {
  std::uint32_t calls = 0;
  std::uint32_t payload_bytes = 0;
};

template <class T>
std::span<std::byte> bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

bool are_all(std::span<const Call> calls, const Call& call) {
  return std::ranges::all_of(calls, [&](const Call& other) { return other == call; });
}

}  // namespace

Ring::Ring(Layout layout, int index, Link previous, Link next)
    : layout_(std::move(layout)),
      index_(index),
      previous_(std::move(previous)),
      next_(std::move(next)),

      letters_(layout_.size()) {}

void Ring::compare(std::span<const Call> calls, std::span<const std::byte> payload,
                   const Patience& patience) {
  patience_ = patience;
  const Call& own = calls.front();
  during_ = own.number == 0 ? "start-up" : name_of(own.operation);
  letters_[index_].calls.assign(calls.begin(),
                                are_all(calls, own) ? calls.begin() + 1 : calls.end());
  letters_[index_].payload.assign(payload.begin(), payload.end());
  for (int hop = 0; hop < size() - 1; ++hop)
    pass_letter(letters_[node_at(-hop)], node_at(-hop - 1));
  if (std::ranges::all_of(letters_, [&](const Letter& it) { return are_all(it.calls, own); }))
    return;

  std::vector<Call> by_rank;
  for (int node = 0; node < size(); ++node) {
    const std::vector<Call>& theirs = letters_[node].calls;
    for (std::size_t member = 0; member < layout_[node].size(); ++member) {
      const auto rank = static_cast<std::size_t>(layout_[node][member]);
      by_rank.resize(std::max(by_rank.size(), rank + 1));
      by_rank[rank] = theirs[std::min(member, theirs.size() - 1)];
    }
  }
  throw Failure::mismatch(by_rank);
}

// A letter says how long it is, so the stream stays in step even when the calls do not.
void Ring::pass_letter(const Letter& out, int from_node) {
  Envelope envelope{static_cast<std::uint32_t>(out.calls.size()),
                    static_cast<std::uint32_t>(out.payload.size())};
  outgoing_.clear();
  for (const auto part : {std::as_bytes(bytes_of(envelope)), std::as_bytes(std::span(out.calls)),
                          std::span(out.payload)}) {
    outgoing_.insert(outgoing_.end(), part.begin(), part.end());
  }
  Transfer transfer{outgoing_, from_node};
  receive(bytes_of(envelope), transfer);
  if (envelope.calls == 0 || envelope.calls > layout_[from_node].size() ||
      envelope.payload_bytes > kLargestPayload) {
    give_up(previous_, node_at(-1));
  }
  Letter& in = letters_[from_node];
  in.calls.resize(envelope.calls);
  in.payload.resize(envelope.payload_bytes);
  receive(std::as_writable_bytes(std::span(in.calls)), transfer);
  receive(in.payload, transfer);
  finish(transfer);
}

std::vector<const std::byte*> Ring::payloads() const {
  std::vector<const std::byte*> all;
  all.reserve(letters_.size());
  for (const Letter& letter : letters_) all.push_back(letter.payload.data());
  return all;
}

// Each part goes round once to gather its result, and once more to hand that out.
void Ring::all_reduce(std::span<std::byte> values, const Reducer& reducer) {
  const auto part = [&](int offset) {
    return share_of(values, node_at(offset), size(), size_of(reducer.element));
  };
  for (int hop = 0; hop < size() - 1; ++hop) {
    const std::span<std::byte> own = part(-hop - 1);
    if (partial_.size() < own.size()) partial_.resize(own.size());
    exchange(part(-hop), std::span(partial_).first(own.size()));
    const std::byte* sources[] = {partial_.data(), own.data()};
    reducer(sources, own.size(), own.data());
  }
  for (int hop = 0; hop < size() - 1; ++hop) exchange(part(1 - hop), part(-hop));
}

// In pieces, so that a node passes one on while the next is still arriving.
void Ring::broadcast(std::span<std::byte> bytes, int root_node) {
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min(bytes.size(), kBroadcastPieceBytes));
    if (index_ != root_node) exchange({}, piece);
    if (node_at(1) != root_node) exchange(piece, {});
    bytes = bytes.subspan(piece.size());
  }
}

void Ring::exchange(std::span<const std::byte> to_next, std::span<std::byte> from_previous) {
  Transfer transfer{to_next, node_at(-1)};
  receive(from_previous, transfer);
  finish(transfer);
}

void Ring::receive(std::span<std::byte> from_previous, Transfer& transfer) {
  while (!from_previous.empty()) {
    if (!send_some(next_.data, transfer.to_next)) give_up(next_, node_at(1));
    if (!receive_some(previous_.data, from_previous)) give_up(previous_, node_at(-1));
    if (!from_previous.empty()) wait(!transfer.to_next.empty(), true, transfer.awaited);
  }
}

void Ring::finish(Transfer& transfer) {
  while (!transfer.to_next.empty()) {
    if (!send_some(next_.data, transfer.to_next)) give_up(next_, node_at(1));
    if (!transfer.to_next.empty()) wait(true, false, node_at(1));
  }
}

void Ring::wait(bool to_send, bool to_receive, int awaited) const {
  pollfd events[] = {{to_send ? next_.data.get() : -1, POLLOUT, 0},
                     {to_receive ? previous_.data.get() : -1, POLLIN, 0}};
  const Deadline deadline = after(patience_.timeout);
  while (!wait_for(events, std::min(deadline, after(kLongestPoll)))) {
    if (*patience_.is_leaving) throw Failure::lost(layout_[index_].front(), during_);
    if (std::chrono::steady_clock::now() < deadline) continue;
    const std::vector<int>& ranks = layout_[awaited];
    throw Failure::timeout((ranks.size() > 1 ? "the node of " : "") + name_ranks(ranks), during_);
  }
}

void Ring::give_up(const Link& broken, int neighbour) const {
  Failure told;
  if (receive_all(broken.notices, bytes_of(told), after(kNoticeTimeout))) throw Failure(told);
  throw Failure::lost(layout_[neighbour].front(), during_);
}

void Ring::announce(const Failure& failure) {
  for (Link* link : {&previous_, &next_}) {
    if (link->notices) {
      send_all(link->notices, std::as_bytes(std::span(&failure, 1)), after(kNoticeTimeout));
    }
    *link = {};
  }
}

}  // namespace muster::runtime
