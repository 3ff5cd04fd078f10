#include "collectives/communicator.h"

#include <algorithm>
#include <utility>

#include "base/share.h"
#include "collectives/reduce.h"

namespace muster::runtime {
namespace {

// Up to these totals it is quicker for all to read everything than to meet again.
constexpr std::size_t kMostReadAtOnce = 64 << 10;
constexpr std::size_t kMostSentAtOnce = 2 * Ring::kLargestPayload;
constexpr std::size_t kCacheLineBytes = 64;

Reducer reducer_for(const Call& call, int ranks) {
  // Every byte is zero on all ranks but one.
  if (call.operation == Operation::AllGather) return {Element::Bytes, Reduction::Sum};
  return {call.element, call.reduction, 1.0 / ranks};
}

}  // namespace

const char* Communicator::Round::name() const {
  return call.number == 0 ? "start-up" : name_of(call.operation);
}

Communicator::Communicator() : Communicator(Parts{}) {}

Communicator::Communicator(Parts parts)
    : rank_(parts.rank),
      layout_(std::move(parts.layout)),
      is_leaving_(std::move(parts.is_leaving)),
      node_(std::move(parts.node)),
      ring_(std::move(parts.ring)),
      patience_(parts.patience),
      has_spare_cores_(parts.has_spare_cores) {
  for (const auto& ranks : layout_) size_ += static_cast<int>(ranks.size());
  node_of_rank_.resize(size_);
  for (int node = 0; node < std::ssize(layout_); ++node) {
    for (const int rank : layout_[node]) node_of_rank_[rank] = node;
  }
  calls_.resize(layout_[node_of_rank_[rank_]].size());
  sources_.resize(calls_.size());
}

std::string Communicator::transport() const {
  if (size_ == 1) return "no other rank";
  if (!spans_nodes()) return "shared memory";
  return std::ssize(layout_) == size_ ? "TCP" : "shared memory and TCP";
}

void Communicator::run(const Call& call, const Buffer& buffer, bool in_background) {
  if (failure_) failure_->raise();
  if (size_ == 1) return;
  Round round{call, buffer, patience_};
  round.patience.may_spin &= !in_background || has_spare_cores_;
  try {
    do {
      round.bytes = std::min(buffer.size() - round.start, node_->chunk_bytes());
      run_round(round);
      round.start += round.bytes;
    } while (round.start < buffer.size());
  } catch (const Failure& failure) {
    failure_ = failure;
    node_->announce(failure);
    if (ring_) ring_->announce(failure);
    failure.raise();
  }
}

void Communicator::run_round(const Round& round) {
  node_->next_round();
  if (round.bytes == 0) {
    open(round);
    if (ring_) compare_between_nodes();
    return wait_for_head(round);
  }
  if (round.call.operation == Operation::Broadcast) return broadcast(round);
  const Reducer reducer = reducer_for(round.call, size_);
  if (!spans_nodes() && round.bytes * size_ <= kMostReadAtOnce) {
    return reduce_at_once(round, reducer);
  }
  reduce_in_parts(round, reducer);
}

// A round's first meeting. Until it has returned, nothing says that the others' data fits ours.
void Communicator::open(const Round& round) {
  if (round.start == 0) node_->call_of(node_->index()) = round.call;
  node_->meet(round.name(), round.patience);
  if (round.start != 0) return;

  bool agree = true;
  for (int member = 0; member < node_->size(); ++member) {
    calls_[member] = node_->call_of(member);
    agree &= calls_[member] == round.call;
  }
  if (agree) return;
  if (!spans_nodes()) throw Failure::mismatch(calls_);
  // Which are the odd ones depends on the other nodes. One of these two throws.
  if (ring_) compare_between_nodes();
  wait_for_head(round);
}

void Communicator::compare_between_nodes(std::span<const std::byte> payload) {
  ring_->compare(calls_, payload, patience_);
}

void Communicator::wait_for_head(const Round& round) {
  if (!spans_nodes()) return;
  // The head's own time-out comes first, since it knows whom to blame.
  Patience longer = round.patience;
  longer.timeout *= 2;
  node_->meet(round.name(), longer);
}

void Communicator::reduce_at_once(const Round& round, const Reducer& reducer) {
  round.buffer.read(round.start, node_->slot_of(node_->index()).first(round.bytes));
  open(round);
  round.buffer.for_range(round.start, round.bytes, [&](std::span<std::byte> own, std::size_t at) {
    for (int member = 0; member < node_->size(); ++member) {
      sources_[member] = node_->slot_of(member).data() + at;
    }
    reducer(sources_, own.size(), own.data());
  });
}

// Each member reduces one part for all, so its own part never needs to be copied in.
void Communicator::reduce_in_parts(const Round& round, const Reducer& reducer) {
  const auto slot = node_->slot_of(node_->index()).first(round.bytes);
  const auto result = node_->result().first(round.bytes);
  const auto part = share_of(result, node_->index(), node_->size(), kCacheLineBytes);
  const auto first = static_cast<std::size_t>(part.data() - result.data());
  const std::size_t last = first + part.size();

  round.buffer.read(round.start, slot.first(first));
  round.buffer.read(round.start + last, slot.subspan(last));
  open(round);
  round.buffer.for_range(
      round.start + first, part.size(), [&](std::span<std::byte> own, std::size_t at) {
        for (int member = 0; member < node_->size(); ++member) {
          sources_[member] = node_->slot_of(member).data() + first + at;
        }
        sources_[node_->index()] = own.data();
        reducer(sources_, own.size(), part.data() + at, spans_nodes() ? nullptr : own.data());
      });
  node_->meet(round.name(), round.patience);

  if (!spans_nodes()) {
    round.buffer.write(round.start, result.first(first));
    round.buffer.write(round.start + last, result.subspan(last));
    return;
  }
  if (ring_) reduce_between_nodes(round, reducer);
  wait_for_head(round);
  round.buffer.write(round.start, result);
}

void Communicator::reduce_between_nodes(const Round& round, Reducer reducer) {
  const auto result = node_->result().first(round.bytes);
  reducer.scale = 1;  // Each node has scaled its own sum.
  if (round.buffer.size() * layout_.size() <= kMostSentAtOnce) {
    compare_between_nodes(result);
    return reducer(ring_->payloads(), result.size(), result.data());
  }
  if (round.start == 0) compare_between_nodes();
  ring_->all_reduce(result, reducer);
}

void Communicator::broadcast(const Round& round) {
  const int root = round.call.root, root_node = node_of_rank_[root];
  // The root uses its own slot: another rank may think that it is the root too.
  const std::vector<int>& members = layout_[node_of_rank_[rank_]];
  const auto member = static_cast<int>(std::ranges::find(members, root) - members.begin());
  const auto data =
      (member < node_->size() ? node_->slot_of(member) : node_->result()).first(round.bytes);
  if (rank_ == root) round.buffer.read(round.start, data);
  open(round);
  if (ring_ && round.start == 0) compare_between_nodes();
  if (ring_) ring_->broadcast(data, root_node);
  wait_for_head(round);
  if (rank_ != root) round.buffer.write(round.start, data);
}

}  // namespace muster::runtime
