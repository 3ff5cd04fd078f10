#include "worker/diagnosis/places.h"

#include "common/sequences.h"
#include "worker/diagnosis/blockers.h"
#include "worker/diagnosis/exit_cause.h"
#include "worker/diagnosis/other_stacks.h"
#include "worker/diagnosis/symptoms.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr std::size_t kMostGroups = 4;
constexpr std::size_t kMostFrames = 3;
constexpr Duration kTimeToStartPython = 2s;

struct Place {
  std::string state;
  std::vector<Frame> frames = {};
};

Place place_of_ended(const RankView& view) {
  const ProcessSnapshot& probe = *view.probe;
  if (probe.crash_signal != 0)
    return {"killed by " + signal_name(probe.crash_signal), probe.stack.frames};
  if (!probe.exit) return {"killed, and last seen", probe.stack.frames};
  return {"exited", probe.exit->place ? std::vector{*probe.exit->place} : std::vector<Frame>{}};
}

Place place_of(const Waits& waits, const RankView& view) {
  const std::string activity = describe(view.activity());
  if (view.probe == nullptr) return {view.has_ended() ? "" : activity};
  const ProcessSnapshot& probe = *view.probe;
  if (probe.raised && probe.raised->fatal) {
    const std::string text = headline(*probe.raised);
    return {tells_of_lost_peer(text) ? "lost a peer"
            : tells_of_timeout(text) ? "timed out"
            : tells_of_mismatch(text)
                ? "found the mismatch"
                : "raised " + text.substr(0, text.find(probe.native ? ": " : ":")),
            probe.raised->stack.frames};
  }
  if (probe.gone > 0 && !probe.stopped) return place_of_ended(view);
  const std::string& doing = probe.stack.doing;
  const std::string during = doing.empty() ? "" : " during " + doing;
  if (const Wait* wait = waits.of(view.rank))
    return {"waiting in " + wait->name() + during, probe.stack.frames};
  if (probe.awaits_gpu || view.first_queued() != nullptr)
    return {"waiting for a kernel" + during, probe.stack.frames};
  if (is_joining(view)) return {"waiting in " + joining_call(probe), probe.stack.frames};
  if (may_wait_for_peer(view))
    return {"waiting for " + describe(*probe.stack.blocker) + during, probe.stack.frames};
  if (probe.stage != ScriptStage::Running) return {"exiting", probe.stack.frames};
  const bool is_past = probe.gone > 0 || activity.empty();
  return {(is_past ? "last seen" : activity) + (doing.empty() ? "" : ", in " + doing),
          probe.stack.frames};
}

// The user's innermost frames. A library's is shown only if there is none of theirs.
Strings lines_of(const Place& place, const std::string& working_dir) {
  Strings lines;
  for (const Frame& frame : place.frames) {
    if (!frame.own && !lines.empty()) continue;
    lines.push_back(location_of(frame, working_dir) +
                    (frame.source.empty() ? "" : ": " + frame.source));
  }
  keep_last(lines, kMostFrames);
  return lines;
}

Strings limits_of(const AttemptSnapshot& snapshot, const RankView& view) {
  if (view.probe != nullptr) {
    Strings limits = view.probe->limits;
    if (view.is_unobserved()) limits.push_back("what it waits for: " + view.probe->unobserved);
    return limits;
  }
  if (view.command == nullptr || view.has_ended() || snapshot.spec.runtime) return {};
  if (snapshot.spec.probe == false) return {"lines and collectives: `probe` is false"};
  if (view.timers.still < kTimeToStartPython) return {};
  return {
      "lines and collectives: no Python 3.8+ has started, or it has -I, -E, -S or its own "
      "PYTHONPATH"};
}

}  // namespace

std::vector<Evidence> places_of(const AttemptSnapshot& snapshot, const Waits& waits,
                                const std::vector<int>& culprits, const std::vector<int>& told) {
  const std::string& folder = snapshot.spec.working_dir;
  auto groups = group_ranks(all_ranks(snapshot), [&](int rank) {
    const Place place = place_of(waits, snapshot.ranks[rank]);
    const bool is_told = std::binary_search(told.begin(), told.end(), rank);
    return place.state.empty() || is_told ? "" : place.state + join(lines_of(place, folder), "\n");
  });
  std::stable_partition(groups.begin(), groups.end(), [&](const std::vector<int>& group) {
    return std::binary_search(culprits.begin(), culprits.end(), group.front());
  });
  // The largest group is kept, since it shows what is normal.
  std::vector<int> elsewhere;
  while (groups.size() > kMostGroups) {
    elsewhere.insert(elsewhere.end(), (groups.end() - 2)->begin(), (groups.end() - 2)->end());
    groups.erase(groups.end() - 2);
  }
  std::vector<Evidence> places;
  for (auto& group : groups) {
    const Place place = place_of(waits, snapshot.ranks[group.front()]);
    std::string title = name_ranks(group) + ", " + place.state;
    places.push_back({std::move(title), std::move(group), lines_of(place, folder)});
  }
  std::sort(elsewhere.begin(), elsewhere.end());
  if (!elsewhere.empty()) places.push_back({name_ranks(elsewhere) + ", elsewhere", elsewhere, {}});

  append(places, other_stacks(snapshot, culprits));

  const auto limited = group_ranks(all_ranks(snapshot), [&](int rank) {
    return join(limits_of(snapshot, snapshot.ranks[rank]), "\n");
  });
  if (!limited.empty()) {
    places.push_back({"What muster cannot see of " + naming(limited.back()), limited.back(),
                      limits_of(snapshot, snapshot.ranks[limited.back().front()])});
  }
  return places;
}

}  // namespace muster
