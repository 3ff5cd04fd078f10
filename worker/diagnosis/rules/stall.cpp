// A rank that holds the job up, for a cause that proves nothing.
#include "worker/diagnosis/fate.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// A pause counts as a stop only if it is this many times a usual step.
constexpr double kStepsInAPause = 5;
constexpr Duration kUsualExit = 3s;

bool is_held(const RankView& view) {
  return view.activity() == Activity::Stopped || view.activity() == Activity::Uninterruptible;
}

// "idle in a DataLoader"
std::string state_of(const RankView& view) {
  const Sighting* probe = view.probe;
  if (view.has_ended() || (probe != nullptr && probe->gone > 0)) return "gone";
  std::string state = describe(view.activity());
  if (state.empty()) state = "busy";
  if (probe == nullptr) return state;
  if (probe->silent && !probe->native && !is_held(view)) state += " with the GIL held";
  if (!probe->stack.doing.empty()) state += " in " + probe->stack.doing;
  if (probe->stage != ScriptStage::Running) state += " on its way out";
  return state;
}

std::string hint_for(const RankView& view) {
  const std::string doing = view.probe != nullptr ? view.probe->stack.doing : "";
  if (view.activity() == Activity::Stopped) {
    return formatted("Let it go on with `kill -CONT {}`, or detach the debugger.",
                     view.probe != nullptr ? view.probe->pid : view.command->pid.value_or(0));
  }
  if (view.activity() == Activity::Uninterruptible)
    return "It waits in the kernel, for a mount, a disk or a driver. Look in `dmesg` on its node.";
  if (doing == "a debugger") return "It is at a breakpoint. The others go on when it does.";
  if (doing == "a DataLoader") {
    return "A worker has not delivered. One that is forked while a lock is held never will: try "
           "num_workers=0, or multiprocessing_context=\"spawn\".";
  }
  if (state_of(view) == "gone") return "Every rank must make the same calls, to the end.";
  if (view.activity() == Activity::InIo)
    return "If it is not just slow storage, see whether that file, mount or server answers.";
  if (view.activity() == Activity::Computing)
    return "An evaluation can take this long. If it is none, look for a loop with no end.";
  return "It sleeps, or waits for a lock, a queue or a process. See what should wake it.";
}

Verdict stalled(const Scene& scene, const std::vector<int>& culprits, const std::string& rest) {
  const auto groups = group_ranks(
      culprits, [&](int rank) { return "at" + aside(scene, scene.ranks[rank].place()); });
  const RankView& first = scene.ranks[groups.front().front()];
  Verdict verdict{.reason = Reason::RankStalled,
                  .culprits = culprits,
                  .message = formatted("{} {} {}{}.", name_ranks(scene, culprits),
                                       verb(culprits, "is", "are"), state_of(first), rest),
                  .hint = hint_for(first)};
  if (groups.size() > 1)
    verdict.message += formatted(" The line is that of {}.", naming(groups.front()));
  if (first.probe != nullptr && first.probe->raised) {
    const Raised& raised = *first.probe->raised;
    verdict.message +=
        formatted(" It has raised {}{}.", headline(raised), aside(scene, origin(raised)));
  }
  point_at(first.place(), scene.spec.working_dir, verdict);
  return verdict;
}

Duration longest(const Scene& scene, const std::vector<int>& ranks, Duration Spell::*kind) {
  Duration most = 0s;
  for (const int rank : ranks) most = std::max(most, scene.ranks[rank].spell.*kind);
  return most;
}

template <class Test>
std::vector<int> ranks_that(const Scene& scene, const Test& test) {
  std::vector<int> ranks;
  for (const RankView& view : scene.ranks) {
    if (test(view)) ranks.push_back(view.rank);
  }
  return ranks;
}

// Before its first step a script has much to do, so time at work counts for less, and for nothing
// unless it has joined a world.
Duration pause_of(const RankView& view) {
  const Sighting* probe = view.probe;
  if (view.steps == 0) return std::max(view.spell.idle, probe->join ? view.spell.still / 6 : 0s);
  const double usual = probe != nullptr && probe->pace ? probe->pace->step_seconds : 0;
  const bool is_usual =
      std::chrono::duration<double>(view.spell.still).count() < kStepsInAPause * usual;
  return is_usual ? 0s : view.spell.still;
}

// Everybody has come, or they wait for each other in a way that proves nothing.
Stall stall_of_all(const Scene& scene, const Waits& waits, const Wait& wait) {
  const auto waiters =
      ranks_that(scene, [&](const RankView& it) { return waits.of(it.rank) != nullptr; });
  Words parts;
  for (const Wait& it : waits.all()) {
    if (!it.waiters.empty() && parts.size() < 3) parts.push_back(describe(scene, it));
  }
  Verdict verdict{
      .reason = Reason::RankStalled,
      .message = "No rank can be singled out: " + join(parts, "; ") + ".",
      .hint = wait.missing.empty()
                  ? "All have made the call, so suspect the network or a GPU. Look in `dmesg`, "
                    "and set NCCL_DEBUG=INFO."
                  : "They wait for each other. Every rank must use its groups in the same order."};
  point_at(scene.ranks[wait.waiters.front()].place(), scene.spec.working_dir, verdict);
  Duration shortest = Duration::max();
  for (const int rank : waiters) shortest = std::min(shortest, scene.ranks[rank].spell.still);
  return {verdict, shortest, shortest};
}

// Those that it lacks and that wait for nobody themselves. One that is frozen has made the call,
// but does not do its part.
std::vector<int> causes_of(const Scene& scene, const Waits& waits, const Wait& wait) {
  std::vector<int> causes = wait.missing;
  if (causes.empty()) {
    causes = wait.channel != nullptr ? scene.members_of(*wait.channel) : all_ranks(scene);
    std::erase_if(causes, [&](int rank) { return !is_held(scene.ranks[rank]); });
  }
  std::erase_if(causes,
                [&](int rank) { return waits.of(rank) != nullptr && !is_held(scene.ranks[rank]); });
  // A rank that cannot be seen may be waiting too.
  const auto is_unseen = [&](int rank) { return scene.ranks[rank].probe == nullptr; };
  if (!std::all_of(causes.begin(), causes.end(), is_unseen)) std::erase_if(causes, is_unseen);
  return causes;
}

}  // namespace

std::optional<Stall> awaited_rank(const Scene& scene, const Waits& waits) {
  const Wait* chosen = nullptr;
  std::vector<int> culprits;
  Duration waited = 0s;
  for (const Wait& wait : waits.all()) {
    if (wait.waiters.empty()) continue;
    const auto causes = causes_of(scene, waits, wait);
    const Duration lasted = longest(scene, wait.waiters, &Spell::still);
    if (chosen != nullptr &&
        std::pair(!causes.empty(), lasted) <= std::pair(!culprits.empty(), waited))
      continue;
    chosen = &wait;
    culprits = causes;
    waited = lasted;
  }
  if (chosen == nullptr) return std::nullopt;
  if (culprits.empty()) return stall_of_all(scene, waits, *chosen);
  const std::string rest =
      ", while " + describe(scene, *chosen) + verb(culprits, " for it", " for them");
  // One that still makes steps or calls is on its way.
  return Stall{stalled(scene, culprits, rest), waited,
               std::min(waited, longest(scene, culprits, &Spell::still))};
}

std::optional<Stall> stuck_exit(const Scene& scene, const Waits& waits) {
  const auto ranks = ranks_that(scene, [&](const RankView& view) {
    return view.probe != nullptr && view.probe->gone == 0 && waits.of(view.rank) == nullptr &&
           view.probe->stage != ScriptStage::Running && !is_launcher(scene.spec, *view.probe) &&
           view.spell.still >= kUsualExit;
  });
  if (ranks.empty()) return std::nullopt;
  const std::string& thread = scene.ranks[ranks.front()].probe->stack.thread;
  Verdict verdict = stalled(
      scene, ranks,
      thread.empty() ? ": its script has ended, and the process has not"
                     : formatted(": its script has ended, and the thread {} has not", thread));
  verdict.hint = thread.empty()
                     ? "An exit handler, a child process or a destructor has not ended. Call "
                       "destroy_process_group, and stop what the script has started."
                     : "Python waits for every thread that is no daemon. Tell this one to "
                       "stop, or start it with daemon=True.";
  // One that is at work may be saving the results.
  return Stall{verdict, longest(scene, ranks, &Spell::still), longest(scene, ranks, &Spell::idle)};
}

std::optional<Stall> held_process(const Scene& scene, const Waits& /*waits*/) {
  const auto ranks =
      ranks_that(scene, [](const RankView& view) { return !view.has_ended() && is_held(view); });
  if (ranks.empty()) return std::nullopt;
  return Stall{stalled(scene, ranks, ""), longest(scene, ranks, &Spell::held)};
}

std::optional<Stall> stopped_steps(const Scene& scene, const Waits& /*waits*/) {
  const auto ranks = ranks_that(scene, [&](const RankView& view) {
    const Sighting* probe = view.probe;
    if (view.has_ended() || probe == nullptr) return !view.has_ended() && view.steps > 0;
    return probe->gone == 0 && probe->stage == ScriptStage::Running &&
           !is_launcher(scene.spec, *probe) &&
           (!probe->join || probe->join->state != JoinState::Left);
  });
  if (ranks.empty()) return std::nullopt;
  Duration shortest = Duration::max();
  for (const int rank : ranks) shortest = std::min(shortest, pause_of(scene.ranks[rank]));
  const std::int64_t steps = scene.ranks[ranks.front()].steps;
  const std::string rest = formatted(", and {} made no step {}", verb(ranks, "has", "have"),
                                     steps > 0 ? formatted("since step {}", steps) : "yet");
  return Stall{stalled(scene, ranks, rest), shortest};
}

}  // namespace muster
