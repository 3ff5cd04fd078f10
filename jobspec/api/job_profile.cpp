#include "jobspec/api/job_profile.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace muster {

MUSTER_ENUM_NAMES(StepPart, "data", "forward", "backward", "optimizer", "waiting", "other");

Shares Shares::of(const std::array<double, kStepParts.size()>& seconds) {
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  if (!(total > 0)) return {};
  std::array<double, kStepParts.size()> parts{};
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = std::round(1000 * seconds[i] / total);
  const double excess = std::accumulate(parts.begin(), parts.end(), -1000.0);
  *std::ranges::max_element(parts) -= excess;
  for (double& part : parts) part /= 1000;
  return {parts[0], parts[1], parts[2], parts[3], parts[4], parts[5]};
}

double Shares::operator[](StepPart part) const {
  return std::array{data, forward, backward, optimizer, waiting, other}.at(
      static_cast<std::size_t>(part));
}

void JobProfile::keep_ranks(std::size_t most) {
  if (ranks.size() <= most) return;
  const std::vector<int> culprits = bottleneck ? bottleneck->culprits : std::vector<int>();
  const std::size_t stride = (ranks.size() + most / 2 - 1) / (most / 2);
  std::size_t seen = 0, culprits_kept = 0;
  std::erase_if(ranks, [&](const RankProfile& it) {
    if (seen++ % stride == 0) return false;
    return !std::ranges::binary_search(culprits, it.rank) || ++culprits_kept > most / 2;
  });
}

Type Shares::describe() {
  using S = Shares;
  return record<S>(
      "Shares", "The parts of a step. They sum to 1.",
      {field("data", &S::data, "Waiting for a DataLoader."),
       field("forward", &S::forward, "The model's forward pass."),
       field("backward", &S::backward, "The backward pass, without its wait for peers."),
       field("optimizer", &S::optimizer, "The optimizer's step."),
       field("waiting", &S::waiting, "Collectives, and the wait for peers to come to them."),
       field("other", &S::other, "The rest, with checkpoints.")});
}

Type SystemUse::describe() {
  using S = SystemUse;
  return record<S>(
      "SystemUse", "What a rank uses. What is not known is absent.",
      {field("cpus", &S::cpus, "How many CPUs it keeps busy, without its DataLoader's workers."),
       field("memoryBytes", &S::memory_bytes, "Its resident memory."),
       field("gpuUse", &S::gpu_use, "The share of time in which its GPU runs a kernel."),
       field("gpuMemoryBytes", &S::gpu_memory_bytes, "What PyTorch holds of its GPU's memory.")});
}

Type RankProfile::describe() {
  using S = RankProfile;
  return record<S>(
      "RankProfile", "One rank's mean step, without evaluation and compiling.",
      {field("rank", &S::rank, "Its RANK.").required(),
       field("steps", &S::steps, "How many it has made in this attempt."),
       field("stepSeconds", &S::step_seconds, "How long one takes."),
       field("shares", &S::shares, "Its parts."), field("system", &S::system, "What it uses."),
       field("trace", &S::trace, "A few recent steps, from which `--trace` makes its timeline.")});
}

Type Bottleneck::describe() {
  using S = Bottleneck;
  return record<S>(
      "Bottleneck", "The part that holds a job back.",
      {field("part", &S::part, "Which.").required(),
       field("culprits", &S::culprits, "The ranks that are slow in it.").kept_empty(),
       field("location", &S::location, "The line that takes most of it."),
       field("source", &S::source, "The text of that line."),
       field("message", &S::message, "What was seen."), field("hint", &S::hint, "What to try.")});
}

Type Slowdown::describe() {
  using S = Slowdown;
  return record<S>("Slowdown", "A lasting rise in the time of a step.",
                   {field("step", &S::step, "About where it began."),
                    field("part", &S::part, "The one that grew the most.").required(),
                    field("culprits", &S::culprits, "The ranks in which it grew.").kept_empty(),
                    field("beforeSeconds", &S::before_seconds, "A step until then."),
                    field("afterSeconds", &S::after_seconds, "A step since."),
                    field("message", &S::message, "What was seen.")});
}

Type ProfilePoint::describe() {
  using S = ProfilePoint;
  return record<S>("ProfilePoint", "The mean of all ranks, since the point before.",
                   {field("time", &S::time, "When it ends.").required(),
                    field("step", &S::step, "The step by then."),
                    field("stepSeconds", &S::step_seconds, "How long one took."),
                    field("shares", &S::shares, "Its parts."),
                    field("system", &S::system, "What a rank used.")});
}

Type JobProfile::describe() {
  using S = JobProfile;
  return record<S>(
      "JobProfile", "Where the steps of one attempt go.",
      {field("attempt", &S::attempt, "The newest that has made steps."),
       field("onGpu", &S::on_gpu, "Whether the parts are timed by the GPUs, or by the hosts."),
       field("ranks", &S::ranks, "Up to 128, or 32 on Kubernetes.").kept_empty(),
       field("bottleneck", &S::bottleneck, "Absent if no part stands out."),
       field("slowdown", &S::slowdown, "Absent unless steps have become slower."),
       field("history", &S::history, "Up to 48 points, evenly spread over the attempt.")});
}

}  // namespace muster
