#include "ring.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "share.h"
#include "tcp.h"

namespace muster::runtime {
namespace {

// A neighbour's notice, or the end of that connection, is on its way by the time its data stops.
constexpr std::chrono::seconds kNoticeTimeout{1};
constexpr std::size_t kBroadcastPieceBytes = 256 << 10;

}  // namespace

Ring::Ring(int rank, int size, Link previous, Link next, std::chrono::milliseconds timeout)
    : rank_(rank),
      size_(size),
      previous_(std::move(previous)),
      next_(std::move(next)),
      timeout_(timeout) {}

void Ring::all_reduce(std::span<float> values) { sum(values, "all_reduce"); }

void Ring::all_reduce(std::span<double> values) { sum(values, "all_reduce"); }

void Ring::barrier() {
  std::vector<float> one_each(static_cast<std::size_t>(size_));
  sum(std::span(one_each), "barrier");
}

void Ring::broadcast(std::span<std::byte> bytes, int root) {
  // In pieces, so that a rank passes one on while the next is still arriving.
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min(bytes.size(), kBroadcastPieceBytes));
    if (rank_ != root) exchange({}, piece, "broadcast");
    if (rank_at(1) != root) exchange(piece, {}, "broadcast");
    bytes = bytes.subspan(piece.size());
  }
}

// Each chunk goes round once to gather its sum, and once more to hand that sum out.
template <class T>
void Ring::sum(std::span<T> values, const char* operation) {
  const auto chunk = [&](int offset) { return share_of(values, rank_at(offset), size_); };
  for (int hop = 0; hop < size_ - 1; ++hop) {
    const std::span<T> own = chunk(-hop - 1);
    if (scratch_.size() < own.size_bytes()) scratch_.resize(own.size_bytes());
    exchange(std::as_bytes(chunk(-hop)), std::span(scratch_).first(own.size_bytes()), operation);
    const std::byte* received = scratch_.data();
    for (T& value : own) {
      T partial;
      std::memcpy(&partial, received, sizeof partial);
      received += sizeof partial;
      value += partial;
    }
  }
  for (int hop = 0; hop < size_ - 1; ++hop) {
    exchange(std::as_bytes(chunk(1 - hop)), std::as_writable_bytes(chunk(-hop)), operation);
  }
}

// Sends and receives together: if all ranks sent first, full buffers would deadlock the ring.
void Ring::exchange(std::span<const std::byte> to_next, std::span<std::byte> from_previous,
                    const char* operation) {
  while (true) {
    if (!send_some(next_.data, to_next)) give_up(next_, rank_at(1), operation);
    if (!receive_some(previous_.data, from_previous)) give_up(previous_, rank_at(-1), operation);
    if (to_next.empty() && from_previous.empty()) return;

    pollfd events[] = {{to_next.empty() ? -1 : next_.data.get(), POLLOUT, 0},
                       {from_previous.empty() ? -1 : previous_.data.get(), POLLIN, 0}};
    if (!wait_for(events, after(timeout_))) {
      throw std::runtime_error(std::string(operation) + " timed out waiting for rank " +
                               std::to_string(rank_at(from_previous.empty() ? 1 : -1)));
    }
  }
}

void Ring::give_up(const Link& broken, int neighbour, const char* operation) {
  std::int32_t lost = 0;
  const auto notice = std::as_writable_bytes(std::span(&lost, 1));
  if (!receive_all(broken.notices, notice, after(kNoticeTimeout))) lost = neighbour;
  send_all(previous_.notices, notice, after(kNoticeTimeout));
  send_all(next_.notices, notice, after(kNoticeTimeout));
  // Closing now tells the neighbours at once, however long this process takes to exit.
  previous_ = {};
  next_ = {};
  throw PeerLost(lost, operation);
}

}  // namespace muster::runtime
