#include "collectives/node.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <ctime>
#include <new>
#include <utility>

namespace muster::runtime {

// Zeroed memory is a valid state of these two. Neighbouring cache lines are fetched in pairs.
struct Node::Board {
  enum State : std::uint32_t { Sound, Writing, Failed };

  alignas(128) std::atomic<std::uint32_t> arrivals;  // It wraps round, and is the futex.
  std::atomic<std::uint32_t> sleepers;
  alignas(128) std::atomic<State> state;
  Failure failure;
};

struct Node::MemberState {
  alignas(128) Call calls[2];
  alignas(128) std::atomic<std::uint32_t> meetings;
  std::atomic<bool> is_taken;
};

namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr std::size_t kPageBytes = 4096;
// Several times what it costs to sleep and be woken.
constexpr auto kLongestSpin = 400us;
constexpr int kSpinsBeforeYield = 128;
// Between looks at whether the absent still live.
constexpr auto kShortestNap = 5ms;
constexpr auto kLongestNap = 100ms;

std::size_t pages_for(std::size_t bytes) { return (bytes / kPageBytes + 1) * kPageBytes; }

void wake_all(std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void nap_unless_changed(std::atomic<std::uint32_t>& word, std::uint32_t seen,
                        std::chrono::nanoseconds longest) {
  const timespec timeout{.tv_sec = 0, .tv_nsec = longest.count()};
  syscall(SYS_futex, &word, FUTEX_WAIT, seen, &timeout, nullptr, 0);
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

bool has_reached(std::uint32_t counter, std::uint32_t goal) {
  return static_cast<std::int32_t>(counter - goal) >= 0;
}

}  // namespace

std::size_t Node::bytes_needed(std::size_t members, std::size_t chunk_bytes) {
  return 2 * (members + 1) * chunk_bytes + pages_for(sizeof(Board) + members * sizeof(MemberState));
}

Node::Node(std::vector<int> ranks, int index, std::size_t chunk_bytes, const Descriptor& file)
    : ranks_(std::move(ranks)), index_(index), chunk_bytes_(chunk_bytes) {
  const std::size_t bytes = bytes_needed(ranks_.size(), chunk_bytes);
  if (size() == 1) {
    constexpr std::align_val_t kPage{kPageBytes};
    memory_.reset(static_cast<std::byte*>(operator new(bytes, kPage)),
                  [](std::byte* start) { operator delete(start, kPage); });
    return;
  }
  memory_ = map_shared_memory(file, bytes);
  presence_ = Presence(file, index);
  state_of(index).is_taken = true;
}

std::span<std::byte> Node::slot_of(int member) const {
  return {memory_.get() + (2 * member + side_) * chunk_bytes_, chunk_bytes_};
}

Node::Board& Node::board() const {
  return *reinterpret_cast<Board*>(memory_.get() + 2 * (size() + 1) * chunk_bytes_);
}

Node::MemberState& Node::state_of(int member) const {
  return reinterpret_cast<MemberState*>(&board() + 1)[member];
}

Call& Node::call_of(int member) const { return state_of(member).calls[side_]; }

bool Node::have_all_come() const {
  return has_reached(board().arrivals, meetings_ * static_cast<std::uint32_t>(size()));
}

void Node::meet(const char* during, const Patience& patience) {
  if (size() == 1) return;
  ++meetings_;
  const bool is_last = ++board().arrivals == meetings_ * static_cast<std::uint32_t>(size());
  state_of(index_).meetings.store(meetings_, std::memory_order_relaxed);
  if (is_last) {
    if (board().sleepers > 0) wake_all(board().arrivals);
  } else if (!patience.may_spin || !spin()) {
    sleep(during, patience);
  }
}

bool Node::spin() const {
  steady_clock::time_point deadline;
  for (int turn = 1; !have_all_come(); ++turn) {
    relax();
    if (turn % kSpinsBeforeYield != 0) continue;
    const auto now = steady_clock::now();
    if (turn == kSpinsBeforeYield) deadline = now + kLongestSpin;
    if (now > deadline) return false;
    // Other jobs may have taken the cores that were counted on.
    sched_yield();
  }
  return true;
}

void Node::sleep(const char* during, const Patience& patience) const {
  const auto start = steady_clock::now();
  while (true) {
    const std::uint32_t seen = board().arrivals;
    if (have_all_come()) return;
    const auto waited = steady_clock::now() - start;
    try {
      if (board().state == Board::Failed) throw Failure(board().failure);
      if (*patience.is_leaving) throw Failure::lost(ranks_[index_], during);
      if (waited >= kShortestNap) check_on_absent(during, waited >= patience.timeout);
    } catch (const Failure&) {
      // What a member did just before it went counts.
      if (have_all_come()) return;
      if (board().state == Board::Failed) throw Failure(board().failure);
      throw;
    }
    ++board().sleepers;
    nap_unless_changed(board().arrivals, seen,
                       std::clamp<std::chrono::nanoseconds>(waited, kShortestNap, kLongestNap));
    --board().sleepers;
  }
}

void Node::check_on_absent(const char* during, bool is_overdue) const {
  std::vector<int> absent;
  for (int member = 0; member < size(); ++member) {
    const MemberState& state = state_of(member);
    if (member == index_) continue;
    // One that has come and then died is lost as well: it cannot finish this call.
    if (state.is_taken && !presence_.is_held(member)) throw Failure::lost(ranks_[member], during);
    if (!has_reached(state.meetings, meetings_)) absent.push_back(ranks_[member]);
  }
  if (is_overdue && !absent.empty()) throw Failure::timeout(name_ranks(absent), during);
}

void Node::announce(const Failure& failure) {
  Board::State sound = Board::Sound;
  if (size() == 1 || !board().state.compare_exchange_strong(sound, Board::Writing)) return;
  board().failure = failure;
  board().state = Board::Failed;
  wake_all(board().arrivals);
}

}  // namespace muster::runtime
