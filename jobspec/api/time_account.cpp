#include "jobspec/api/time_account.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace muster {
namespace {

void work_out_share(TimeAccount& account) {
  const Duration on_nodes = account.total() - account.queued;
  const Duration useful = account.training + account.evaluating;
  if (account.useful_share)
    account.useful_share = on_nodes == 0s ? 0 : std::round(1000 * (1.0 * useful / on_nodes)) / 1000;
}

// Numbers, which programs can add and plot.
Field seconds(const char* name, Duration TimeAccount::*member, const char* doc) {
  static const auto* const type = new Type{
      .read =
          [](const Value& value, void* into) {
            const double count = std::clamp(Leaf<double>::read(value), 0.0, 1e12);
            *static_cast<Duration*>(into) = Duration(std::llround(count * 1000));
          },
      .write =
          [](const void* from) {
            return Value(static_cast<double>(static_cast<const Duration*>(from)->count()) / 1000);
          },
      .schema = &Leaf<double>::schema};
  Field result = field(name, member, doc);
  result.type = type;
  return result;
}

}  // namespace

MUSTER_ENUM_NAMES(TimeUse, "queued", "starting", "training", "stalled", "restarting", "evaluating",
                  "compiling", "checkpointing", "lost");

void TimeAccount::turn_to(std::optional<TimeUse> next, Timestamp time) {
  // Another machine's clock may be behind the last writer's.
  if (time > as_of) {
    if (current) under(*current) += time - as_of;
    if (current || next) as_of = time;
  }
  current = next;
  work_out_share(*this);
}

void TimeAccount::rebook(Duration amount, TimeUse from, TimeUse to) {
  amount = std::clamp<Duration>(amount, 0s, under(from));
  under(from) -= amount;
  under(to) += amount;
  work_out_share(*this);
}

void TimeAccount::open_at(Timestamp submit_time) {
  queued += std::max<Duration>(as_of - submit_time - total(), 0s);
}

Duration& TimeAccount::under(TimeUse use) {
  return *std::array{&queued,     &starting,  &training,      &stalled, &restarting,
                     &evaluating, &compiling, &checkpointing, &lost}
              .at(static_cast<std::size_t>(use));
}

Duration TimeAccount::total() const {
  return queued + starting + training + stalled + restarting + evaluating + compiling +
         checkpointing + lost;
}

Type TimeAccount::describe() {
  using S = TimeAccount;
  return record<S>(
      "TimeAccount", "Where a job's time has gone, from its submission.",
      {seconds("queuedSeconds", &S::queued, "Waiting for nodes or GPUs, or suspended."),
       seconds("startingSeconds", &S::starting,
               "The roll call, `setup`, and the script's way to a step."),
       seconds("trainingSeconds", &S::training, "Running, and none of the others."),
       seconds("stalledSeconds", &S::stalled, "Standing still for `stallWarning` or longer."),
       seconds("restartingSeconds", &S::restarting,
               "From a failure to the next attempt's first step."),
       seconds("evaluatingSeconds", &S::evaluating, "Evaluation, between steps or after the last."),
       seconds("compilingSeconds", &S::compiling, "In torch.compile."),
       seconds("checkpointingSeconds", &S::checkpointing, "Saving checkpoints."),
       seconds("lostSeconds", &S::lost, "Steps that a restart had to make again."),
       field("usefulShare", &S::useful_share,
             "Training and evaluation, as a share of all but the time queued. Absent until a step "
             "has been seen."),
       field("current", &S::current, "The one that is growing, unless the job has ended."),
       field("asOf", &S::as_of, "The moment up to which the figures count.")});
}

}  // namespace muster
