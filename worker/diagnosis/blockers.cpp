#include "worker/diagnosis/blockers.h"

namespace muster {
namespace {

constexpr std::size_t kLongestBlockerName = 120;

bool is_shared_with_peers(const Blocker& blocker) {
  return blocker.kind == BlockerKind::Store || blocker.kind == BlockerKind::FileLock;
}

}  // namespace

const Blocker* blocker_of(const RankView& view) {
  if (!view.is_heard() || !view.probe->stack.blocker) return nullptr;
  const Stack& stack = view.probe->stack;
  return stack.doing.empty() || is_shared_with_peers(*stack.blocker) ? &*stack.blocker : nullptr;
}

bool may_wait_for_peer(const RankView& view) {
  const Blocker* blocker = blocker_of(view);
  return blocker != nullptr && is_shared_with_peers(*blocker);
}

std::optional<int> lock_holder(const AttemptSnapshot& snapshot, const RankView& view) {
  const Blocker* blocker = blocker_of(view);
  if (blocker == nullptr || blocker->kind != BlockerKind::FileLock) return std::nullopt;
  for (const RankView& other : snapshot.ranks) {
    if (other.rank != view.rank && other.host == view.host && other.probe != nullptr &&
        other.probe->gone == 0 && other.probe->pid == blocker->pid)
      return other.rank;
  }
  return std::nullopt;
}

std::string describe(const Blocker& blocker) {
  const std::string name = shorten(printable(blocker.name), kLongestBlockerName);
  switch (blocker.kind) {
    case BlockerKind::Store:
      return name.empty() ? "a key of a store" : formatted("the key \"{}\" of a store", name);
    case BlockerKind::FileLock: return name.empty() ? "a file lock" : "the file lock " + name;
    case BlockerKind::Lock: return "a lock";
    case BlockerKind::Event: return "an event or a condition";
    case BlockerKind::Queue: return "a queue";
    case BlockerKind::UnreadQueue: return "a multiprocessing queue to be read";
    case BlockerKind::Future: return "a future's result";
    case BlockerKind::Thread: return "a thread";
    case BlockerKind::Child:
      return name.empty() ? "a child process"
                          : formatted("the child process {} (pid {})", name, blocker.pid);
  }
  return {};
}

std::string hint_for(const Blocker& blocker) {
  switch (blocker.kind) {
    case BlockerKind::Store:
      return "Check that some rank sets that key, in that store, before it waits for this rank.";
    case BlockerKind::FileLock:
      return "Release the lock before any collective call. If no rank has it, look for its holder "
             "with `lslocks`, or for a lock file that an earlier run left.";
    case BlockerKind::UnreadQueue:
      return "Read the queue to its end, or call its cancel_join_thread(). A process cannot exit "
             "before all that it has put there is read.";
    case BlockerKind::Child:
      return "See what that process is doing. Stop it, or shut its pool down, when its work is "
             "done.";
    case BlockerKind::Queue: return "Check that whatever fills or empties that queue still runs.";
    default: return "Check that whatever should wake it still runs.";
  }
}

}  // namespace muster
