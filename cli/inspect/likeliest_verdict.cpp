#include "cli/inspect/likeliest_verdict.h"

#include "common/sequences.h"
#include "worker/diagnosis/other_stacks.h"
#include "worker/diagnosis/stack_dump.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr const char* kJoining = "init_process_group";
constexpr const char* kWaitForGpu = "a wait for its GPU";
using Observed = std::vector<const ObservedRank*>;

bool is_frozen(const ObservedRank& rank) { return rank.activity == Activity::Stopped; }

// The call in which its stack shows it, if that is one that waits for peers.
std::string call_of(const ObservedRank& rank) {
  if (rank.frames.empty()) return {};
  const Frame& innermost = rank.frames.front();
  if (contains(innermost.file, "/torch/autograd/")) return kInBackward;
  if (innermost.own && contains(innermost.source, ".wait(")) return "wait";
  const bool reads_result =
      contains_any(innermost.source, {".item(", ".cpu(", ".tolist(", "synchronize("}) ||
      contains(innermost.file, "/torch/cuda/");
  if (rank.uses_nccl && reads_result) return kWaitForGpu;
  if (!contains_any(innermost.file,
                    {"/torch/distributed/", "/torch/nn/parallel/", "/torch/futures/"}) ||
      innermost.file.ends_with("/checkpoint/filesystem.py"))
    return {};
  std::string call = innermost.function;
  for (const Frame& frame : rank.frames) {
    if (frame.own) break;
    if (frame.file.ends_with("/distributed_c10d.py")) call = frame.function;
    if (frame.file.ends_with("/nn/parallel/distributed.py")) call = "DistributedDataParallel";
  }
  return call;
}

// Whether it has been in one such call all the while. On NCCL, ranks spin as they wait.
bool waits_for_peers(const ObservedRank& rank) {
  const std::string call = call_of(rank);
  if (call.empty() || !rank.has_stayed || is_frozen(rank)) return false;
  if (call == kJoining) return true;  // It wakes to try again.
  return !rank.has_woken && (rank.uses_nccl || rank.activity != Activity::Computing);
}

template <class Test>
Observed those_that(const ObservedJob& job, const Test& test) {
  Observed ranks;
  for (const ObservedRank& rank : job.ranks) {
    if (test(rank)) ranks.push_back(&rank);
  }
  return ranks;
}

std::vector<int> numbers_of(const Observed& ranks) {
  std::vector<int> numbers;
  for (const ObservedRank* rank : ranks) numbers.push_back(rank->rank);
  return numbers;
}

const ObservedRank& observed(const ObservedJob& job, int rank) {
  return *std::ranges::find(job.ranks, rank, &ObservedRank::rank);
}

// "barrier (train.py:19)"
std::string call_and_line(const ObservedJob& job, const ObservedRank& rank) {
  auto place = rank.place();
  if (place) place->function.clear();
  return call_of(rank) + (place ? " (" + location_of(*place, job.working_dir) + ")" : "");
}

std::vector<std::vector<int>> by_call(const ObservedJob& job, const Observed& waiters) {
  return group_ranks(numbers_of(waiters),
                     [&](int rank) { return call_and_line(job, observed(job, rank)); });
}

// "rank 0 waits in barrier (train.py:19) and ranks 1-2 wait in backward (train.py:15)"
std::string describe_waits(const ObservedJob& job, const Observed& waiters) {
  Strings parts;
  for (const auto& group : by_call(job, waiters)) {
    parts.push_back(formatted("{} {} in {}", naming(group), verb(group, "waits", "wait"),
                              call_and_line(job, observed(job, group.front()))));
  }
  keep_last(parts, 3);
  return join(parts, " and ");
}

std::string hint_for_stuck(const ObservedRank& rank) {
  if (is_frozen(rank))
    return formatted("Let it go on with `kill -CONT {}`, or detach the debugger.", rank.pid);
  if (rank.is_exiting) {
    return "Python waits for every thread and child process that is no daemon. Tell it to stop, or "
           "start it with daemon=True.";
  }
  if (rank.activity == Activity::InIo)
    return "If it is not just slow storage, see whether that file, mount or server answers.";
  if (rank.activity == Activity::Computing)
    return "An evaluation can take this long. If it is none, look for a loop with no end.";
  return "It sleeps, or waits for a lock, a queue or a process. See what should wake it.";
}

Verdict stuck(const ObservedJob& job, const Observed& culprits, const std::string& rest) {
  const ObservedRank& first = *culprits.front();
  const std::vector<int> ranks = numbers_of(culprits);
  Verdict verdict{.reason = Reason::RankStalled,
                  .culprits = ranks,
                  .message = formatted("{} {} {}{}.", name_ranks(ranks), verb(ranks, "is", "are"),
                                       state_of(first), rest),
                  .hint = hint_for_stuck(first)};
  if (ranks.size() > 1) verdict.message += formatted(" The line is that of rank {}.", first.rank);
  point_at(first.place(), job.working_dir, verdict);
  if (first.others.worker)
    point_at_stuck_worker(*first.others.worker, first.place(), job.working_dir, verdict);
  return verdict;
}

Verdict all_wait(const ObservedJob& job, const Observed& waiters) {
  const std::string waits = describe_waits(job, waiters);
  const auto groups = by_call(job, waiters);
  Verdict verdict{.reason = Reason::RankStalled,
                  .message = "No rank can be singled out: " + waits + ".",
                  .hint =
                      "Do they call it on the same group, with tensors of the same size? Under "
                      "`muster run`, the calls themselves are compared."};
  std::vector<int> gone = consecutive(0, job.world_size.value_or(0));
  std::erase_if(
      gone, [&](int rank) { return std::ranges::count(job.ranks, rank, &ObservedRank::rank) > 0; });
  // A host that has run ahead of its GPU may be anywhere.
  const bool are_lines_true =
      std::ranges::none_of(waiters, [](auto* it) { return call_of(*it) == kWaitForGpu; });
  if (!gone.empty() && job.is_on_one_node) {
    return {.reason = Reason::RankLeft,
            .culprits = gone,
            .message = formatted("{} {} gone, while {}.", name_ranks(gone),
                                 verb(gone, "has", "have"), waits),
            .hint = "Every rank must make the same calls, to the end. Look at its last output."};
  }
  if (groups.size() > 1 && are_lines_true) {
    verdict = {.reason = Reason::CollectiveMismatch,
               .culprits = minority(groups),
               .message = sentence(waits),
               .hint =
                   "Every rank must make the same calls in the same order. Is one under "
                   "`if rank == 0`, or does a rank have fewer batches?"};
  } else if (!job.is_on_one_node) {
    verdict.hint =
        "The rank that they wait for may be on another node. Run `muster inspect` there.";
  }
  point_at(observed(job, groups.front().front()).place(), job.working_dir, verdict);
  return verdict;
}

// Nothing but another process could wake it.
bool is_blocked(const ObservedRank& rank) {
  const auto& worker = rank.others.worker;
  if (worker) return rank.has_stayed && !rank.has_woken && worker->activity != Activity::Computing;
  return rank.has_stayed && !rank.has_woken && !rank.is_in_timed_sleep &&
         rank.activity != Activity::Computing;
}

std::optional<Verdict> verdict_on(const ObservedJob& job) {
  const Observed waiters = those_that(job, waits_for_peers);
  const std::string rest = waiters.empty() ? "" : ", while " + describe_waits(job, waiters);
  if (const Observed frozen = those_that(job, is_frozen); !frozen.empty())
    return stuck(job, frozen, rest);
  if (waiters.size() == job.ranks.size()) return all_wait(job, waiters);
  // One that could not be read may be waiting too, and one that keeps making calls is on its way.
  const Observed others = those_that(job, [](const ObservedRank& it) {
    return !it.frames.empty() && !waits_for_peers(it) && call_of(it).empty();
  });
  if (!waiters.empty() && !others.empty()) return stuck(job, others, rest);
  const Observed lingering = those_that(job, [](const ObservedRank& it) {
    return it.is_exiting && it.has_stayed && it.activity != Activity::Computing;
  });
  if (!lingering.empty()) return stuck(job, lingering, "");
  if (waiters.empty() && std::ranges::all_of(job.ranks, is_blocked))
    return stuck(job, those_that(job, is_blocked), "");
  if (!waiters.empty() &&
      std::ranges::all_of(job.ranks, [](auto& it) { return it.has_stayed && !it.has_woken; }))
    return stuck(job, those_that(job, std::not_fn(waits_for_peers)), rest);
  return std::nullopt;
}

}  // namespace

std::string state_of(const ObservedRank& rank) {
  if (waits_for_peers(rank)) return "waiting in " + call_of(rank);
  std::string state = describe(rank.activity);
  if (state.empty()) return "gone";
  if (const std::string doing = stack_of(rank.frames).doing; !doing.empty())
    state += " in " + doing;
  if (!rank.thread.empty()) state += " in the thread " + rank.thread;
  return rank.is_exiting ? state + ", after its script has ended" : state;
}

std::optional<Verdict> likeliest_verdict(const ObservedJob& job) {
  auto verdict = verdict_on(job);
  if (verdict) verdict->message += formatted(" muster watched for {}.", approximate(job.watched));
  return verdict;
}

}  // namespace muster
