#include "worker/diagnosis/profiler.h"

#include <cmath>
#include <numeric>

#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr std::size_t kMostPoints = 48;
constexpr std::size_t kMostProfiledRanks = 128;

double rounded(double number, double unit) { return std::round(number / unit) / (1 / unit); }

StepPart part_numbered(int number) {
  return kStepParts.at(std::clamp<std::size_t>(number, 0, kStepParts.size() - 1));
}

const ProcessSnapshot* timed_process(const RankView& view) {
  const ProcessSnapshot* found = nullptr;
  for (const ProcessSnapshot* it : view.processes) {
    if (it->times && it->times->steps > 0 && it->times->parts.size() == kTimedParts) found = it;
  }
  return found;
}

std::vector<TimedRank> timed_ranks(const AttemptSnapshot& snapshot) {
  std::vector<TimedRank> ranks;
  double longest_evaluation = 0;
  for (const RankView& view : snapshot.ranks) {
    const ProcessSnapshot* process = timed_process(view);
    if (process == nullptr || !process->times) continue;
    ranks.push_back({view.rank, &*process->times});
    longest_evaluation = std::max(longest_evaluation, process->times->evaluating);
  }
  for (TimedRank& rank : ranks) {
    const StepTimes& times = *rank.times;
    // Of short steps, only some are timed.
    const auto steps = static_cast<double>(timed_process(snapshot.ranks[rank.rank])->steps);
    const double timed_share = std::min(static_cast<double>(times.steps + 1) / steps, 1.0);
    for (int part = 0; part < std::ssize(times.parts); ++part) {
      double seconds = std::clamp(times.parts[part].seconds, 0.0, 1e9);
      // One that does not evaluate waits for those that do.
      if (part_numbered(part) == StepPart::Waiting && times.evaluating == 0)
        seconds = std::max(seconds - longest_evaluation * timed_share, 0.0);
      rank.seconds.at(static_cast<std::size_t>(part_numbered(part))) +=
          seconds / static_cast<double>(times.steps);
    }
  }
  std::erase_if(ranks, [](const TimedRank& it) { return !(it.step() > 0); });
  return ranks;
}

SystemUse system_of(const StepTimes& times) {
  SystemUse use{.gpu_use = times.gpu_use, .gpu_memory_bytes = times.gpu_memory};
  if (times.memory > 0) use.memory_bytes = times.memory;
  if (times.sampled_for > 0) use.cpus = rounded(times.cpu_seconds / times.sampled_for, 0.01);
  return use;
}

template <class Number>
std::optional<Number> mean_of(const std::vector<RankProfile>& ranks,
                              std::optional<Number> SystemUse::*figure) {
  double sum = 0, count = 0;
  for (const RankProfile& rank : ranks) {
    if (const auto& value = rank.system.*figure) {
      sum += std::clamp(static_cast<double>(*value), 0.0, 1e15);
      ++count;
    }
  }
  return count > 0 ? std::optional(static_cast<Number>(rounded(sum / count, 0.01))) : std::nullopt;
}

// The others' waiting grows with a culprit's own part, and only if none has one is it the cause.
std::optional<Slowdown> find_slowdown(const std::vector<TimedRank>& ranks,
                                      std::int64_t first_step) {
  std::optional<Slowdown> found;
  std::size_t slower = 0;
  for (const TimedRank& rank : ranks) {
    const auto& change = rank.times->slowdown;
    if (!change) continue;
    ++slower;
    const StepPart part = part_numbered(change->part);
    if (!found || (found->part == StepPart::Waiting && part != StepPart::Waiting)) {
      found = {first_step + change->step,
               part,
               {},
               rounded(change->before, 1e-6),
               rounded(change->after, 1e-6)};
    }
    if (part == found->part) found->culprits.push_back(rank.rank);
  }
  if (!found || 2 * slower <= ranks.size()) return std::nullopt;
  found->message =
      formatted("From about step {}, a step has taken {}, up from {}. `{}` grew on {}.",
                found->step, brief_time(found->after_seconds), brief_time(found->before_seconds),
                name_of(found->part), naming(found->culprits));
  return found;
}

}  // namespace

double TimedRank::step() const { return std::accumulate(seconds.begin(), seconds.end(), 0.0); }

std::string brief_time(double seconds) {
  return seconds < 0.9995 ? formatted("{:.3g} ms", 1000 * seconds) : formatted("{:.1f} s", seconds);
}

std::optional<JobProfile> Profiler::look(const AttemptSnapshot& snapshot, std::int64_t first_step,
                                         Timestamp time) {
  const std::vector<TimedRank> ranks = timed_ranks(snapshot);
  if (ranks.empty()) return std::nullopt;
  JobProfile profile{.on_gpu = ranks.front().times->on_gpu};
  Totals totals{time};
  const auto count = static_cast<double>(ranks.size());
  for (const TimedRank& rank : ranks) {
    const StepTimes& times = *rank.times;
    profile.ranks.push_back({rank.rank, timed_process(snapshot.ranks[rank.rank])->steps,
                             rounded(rank.step(), 1e-6), Shares::of(rank.seconds), system_of(times),
                             times.trace});
    const auto steps = static_cast<double>(times.steps);
    totals.steps += steps / count;
    totals.trained_for += times.sampled_for / count;
    totals.cpu_seconds += times.cpu_seconds / count;
    for (std::size_t part = 0; part < totals.seconds.size(); ++part)
      totals.seconds[part] += rank.seconds[part] * steps / count;
  }
  totals.step = first_step + profile.ranks.front().steps;
  totals.system = {{},
                   mean_of(profile.ranks, &SystemUse::memory_bytes),
                   mean_of(profile.ranks, &SystemUse::gpu_use),
                   mean_of(profile.ranks, &SystemUse::gpu_memory_bytes)};
  profile.bottleneck = find_bottleneck(snapshot, ranks);
  profile.slowdown = find_slowdown(ranks, first_step);
  profile.history = history(totals);
  profile.keep_ranks(kMostProfiledRanks);
  note(totals);
  return profile;
}

void Profiler::note(const Totals& totals) {
  const Totals last = past_.empty() ? Totals{} : past_.back();
  if (totals.steps <= last.steps || totals.time < last.time + spacing_) return;
  past_.push_back(totals);
  if (past_.size() < kMostPoints) return;
  std::size_t index = 0;
  std::erase_if(past_, [&](const Totals&) { return index++ % 2 == 0; });
  spacing_ *= 2;
}

std::vector<ProfilePoint> Profiler::history(const Totals& latest) const {
  std::vector<ProfilePoint> points;
  Totals before;
  const auto add = [&](const Totals& now) {
    if (now.steps <= before.steps) return;
    PartSeconds seconds{};
    for (std::size_t part = 0; part < seconds.size(); ++part)
      seconds[part] = std::max(now.seconds[part] - before.seconds[part], 0.0);
    const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
    ProfilePoint& point = points.emplace_back(
        ProfilePoint{now.time, now.step, rounded(total / (now.steps - before.steps), 1e-6),
                     Shares::of(seconds), now.system});
    if (const double passed = now.trained_for - before.trained_for; passed > 0)
      point.system.cpus =
          rounded(std::max(now.cpu_seconds - before.cpu_seconds, 0.0) / passed, 0.01);
    before = now;
  };
  for (const Totals& totals : past_) add(totals);
  add(latest);
  return points;
}

}  // namespace muster
