#include "controller/sweeps/sweep_runner.h"

#include <gmock/gmock.h>

#include "common/error.h"

namespace muster {
namespace {

using testing::ElementsAre;

class SweepRunning : public testing::Test, public TrialHost {
 protected:
  SweepRunning() {
    spec.search.trials = 1;
    spec.space["x"].uniform = {0, 1};
    status.id = "s";
  }

  std::optional<TrialObservation> observe(const Trial& /*trial*/) override { return {{job}}; }
  void record(const TrialPlan& /*plan*/) override {
    if (!can_record) throw Error(ErrorKind::Conflict, "it has changed");
    calls.emplace_back("record");
  }
  void stop(const Trial& /*trial*/, bool force) override {
    calls.emplace_back(force ? "kill" : "stop");
  }
  std::optional<Verdict> start(Trial& /*trial*/) override {
    calls.emplace_back("start");
    return refusal;
  }

  void step(bool cancelled = false) {
    runner.step(*this, {.spec = spec, .room = 1, .cancelled = cancelled}, status, cancelled);
  }

  SweepSpec spec;
  SweepStatus status;
  SweepRunner runner;
  std::optional<JobStatus> job;
  std::optional<Verdict> refusal;
  bool can_record = true;
  Strings calls;
};

TEST_F(SweepRunning, DoesNothingBeforeTheStatusIsStored) {
  can_record = false;
  EXPECT_THROW(step(), Error);
  can_record = true;
  step();
  job.emplace().phase = Phase::Running;
  step(true);
  EXPECT_THAT(calls, ElementsAre("record", "start", "record", "kill"));
}

TEST_F(SweepRunning, KeepsARefusalUntilTheStatusHasIt) {
  refusal = {.reason = Reason::LaunchFailed, .message = "No."};
  step();
  const SweepStatus stored = status;
  can_record = false;
  EXPECT_THROW(step(), Error);
  status = stored;
  can_record = true;
  step();
  EXPECT_EQ(status.phase, Phase::Failed);
  EXPECT_EQ(status.trials.at(0).verdict.value().message, "No.");
  EXPECT_THAT(calls, ElementsAre("record", "start", "record"));
}

}  // namespace
}  // namespace muster
