#include "worker/leader/restart_policy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace muster {
namespace {

using testing::HasSubstr;

const Verdict kAtLine7{.reason = Reason::RankFailed, .location = "train.py:7 in main"};

ProcessReport exited(int code, Strings output = {}) {
  return {.pid = 7, .ended = true, .exit_code = code, .last_output = std::move(output)};
}

FailedAttempt raised(const std::string& exception, std::int64_t step, bool saved = false) {
  ProcessReport process = exited(1);
  process.exception = exception;
  FailedAttempt failure = FailedAttempt::of(kAtLine7, &process, step);
  failure.saved = saved;
  return failure;
}

FailedAttempt ended(const ProcessReport& process, std::int64_t step = 0) {
  Verdict verdict = kAtLine7;
  if (process.signal != 0) verdict.reason = Reason::RankKilled;
  return FailedAttempt::of(verdict, &process, step);
}

FailedAttempt killed(int signal) { return ended({.pid = 7, .ended = true, .signal = signal}, 5); }

FailedAttempt found(Reason reason) { return FailedAttempt::of({.reason = reason}, nullptr, 5); }

FailedAttempt lost_link() {
  const ProcessReport process = exited(3, {"NET/IB : Got completion with error 12, opcode 0"});
  return FailedAttempt::of({.reason = Reason::HardwareFault}, &process, 5);
}

FailedAttempt after_an_hour(FailedAttempt failure) {
  failure.lasted = 1h;
  return failure;
}

// The rulings on failures in a row, as a leader would count them.
std::vector<RestartDecision> decisions(const FailurePolicy& policy,
                                       const std::vector<FailedAttempt>& failures) {
  RestartPolicy judge;
  JobStatus status;
  std::vector<RestartDecision> all;
  for (const auto& failure : failures) {
    all.push_back(judge.decide(policy, failure, status));
    ++status.restarts;
    if (!all.back().counts) status.uncounted_restarts = status.uncounted_restarts.value_or(0) + 1;
  }
  return all;
}

TEST(RestartPolicy, RetriesAllButWhatWouldOnlyRepeat) {
  const std::string bad_command = "a command that cannot run";
  const struct {
    const char* name;
    std::vector<FailedAttempt> failures;
    std::string why_not;
  } cases[] = {
      {"an error", {raised("ValueError: x", 5)}, ""},
      {"twice at one step",
       {raised("ValueError: x", 5), raised("ValueError: x", 5)},
       "the same error came twice at step 5"},
      {"twice at the start",
       {raised("ImportError: x", 0), raised("ImportError: x", 0)},
       "twice before any step"},
      {"twice after long, with no step seen",
       {after_an_hour(raised("E: x", 0)), after_an_hour(raised("E: x", 0))},
       ""},
      {"127 after long", {after_an_hour(ended(exited(127)))}, ""},
      {"at another step", {raised("ValueError: x", 5), raised("ValueError: x", 6)}, ""},
      {"another error", {raised("ValueError: x", 5), raised("ValueError: y", 5)}, ""},
      {"with a checkpoint between", {raised("E: x", 5), raised("E: x", 5, true)}, ""},
      {"with a checkpoint only before", {raised("E: x", 5, true), raised("E: x", 5)}, "twice"},
      {"with a kill between", {raised("E: x", 5), killed(SIGKILL), raised("E: x", 5)}, ""},
      {"a lost peer twice",
       {raised("RuntimeError: Connection closed by peer", 5),
        raised("RuntimeError: Connection closed by peer", 5)},
       ""},
      {"killed twice", {killed(SIGKILL), killed(SIGKILL)}, ""},
      {"a crash twice", {killed(SIGSEGV), killed(SIGSEGV)}, "twice"},
      {"an exit code alone", {ended(exited(3)), ended(exited(3))}, ""},
      {"an exit code at one step", {ended(exited(3), 9), ended(exited(3), 9)}, "twice at step 9"},
      {"a mismatch twice",
       {found(Reason::CollectiveMismatch), found(Reason::CollectiveMismatch)},
       "twice"},
      {"a hardware fault", {found(Reason::HardwareFault)}, ""},
      {"a hardware fault twice at one step",
       {found(Reason::HardwareFault), found(Reason::HardwareFault)},
       "twice"},
      {"a lost link twice", {lost_link(), lost_link()}, ""},
      {"a lost node twice", {found(Reason::NodeLost), found(Reason::NodeLost)}, ""},
      {"a wrong world", {found(Reason::WorldMismatch)}, "idea of its ranks"},
      {"no such command", {ended(exited(127))}, bad_command},
      {"127 after training", {ended(exited(127), 9)}, ""},
      {"no such script", {ended(exited(2, {"python: can't open file 'a.py'"}))}, bad_command},
      {"no such module", {ended(exited(1, {"/bin/python: No module named a"}))}, bad_command},
      {"a wrong argument", {ended(exited(2, {"usage: a.py", "a.py: error: no --x"}))}, bad_command},
      {"its own code 2", {ended(exited(2, {"the server is busy"}))}, ""}};
  for (const auto& c : cases) {
    const RestartDecision last = decisions({.max_restarts = 9}, c.failures).back();
    EXPECT_EQ(last.restarts, c.why_not.empty()) << c.name;
    EXPECT_THAT(last.why_not, HasSubstr(c.why_not)) << c.name;
  }
}

TEST(RestartPolicy, TheFirstMatchingRuleDecides) {
  using enum RuleAction;
  const FailurePolicy policy{.max_restarts = 1,
                             .rules = {{Fail, {Reason::RankKilled}, {139}},
                                       {RestartAndIgnoreMaxRestarts, {}, {137, 75}},
                                       {Restart, {Reason::WorldMismatch}}}};
  EXPECT_EQ(decisions(policy, {killed(SIGSEGV)})[0].why_not,
            "It was not restarted: `failurePolicy.rules[0]` says to fail.");
  EXPECT_TRUE(decisions(policy, {ended(exited(139))})[0].restarts);

  const auto all = decisions(policy, {killed(SIGKILL), found(Reason::WorldMismatch),
                                      ended(exited(75)), found(Reason::WorldMismatch)});
  EXPECT_TRUE(all[0].restarts && !all[0].counts);
  EXPECT_TRUE(all[1].restarts && all[1].counts);
  EXPECT_TRUE(all[2].restarts);
  EXPECT_EQ(all[3].why_not, "No restart is left: `failurePolicy.maxRestarts` is 1.");
}

TEST(RestartPolicy, NoRuleSeesMustersOwnSignal) {
  EXPECT_EQ(ended({.pid = 7, .ended = true, .signal = SIGTERM, .stopped = true}).exit_code, 1);
}

TEST(RestartPolicy, EvenUncountedRestartsEnd) {
  const FailurePolicy policy{.rules = {{RuleAction::RestartAndIgnoreMaxRestarts, {}, {137}}}};
  const auto all = decisions(policy, std::vector(kMostRestarts + 1, killed(SIGKILL)));
  EXPECT_TRUE(all[kMostRestarts - 1].restarts);
  EXPECT_EQ(all.back().why_not, "No job restarts more than 1000 times.");
}

TEST(RestartPolicy, PausesDoubleUntilAnAttemptGetsSomewhere) {
  const auto pauses = [](std::optional<Duration> backoff, const std::vector<FailedAttempt>& all) {
    Strings texts;
    for (const auto& decision : decisions({.max_restarts = 99, .backoff = backoff}, all))
      texts.push_back(format_duration(decision.pause));
    return join(texts, " ");
  };
  const FailedAttempt quick = killed(SIGKILL);
  FailedAttempt steady = quick, saving = quick;
  steady.lasted = 1min;
  saving.saved = true;
  EXPECT_EQ(pauses({}, {quick, quick, quick, quick, steady, quick, saving}),
            "0s 1s 2s 4s 0s 1s 0s");
  EXPECT_EQ(pauses(2min, std::vector(5, quick)), "0s 2m 4m 5m 5m");
  EXPECT_EQ(pauses(1h, std::vector(3, quick)), "0s 1h 1h");
  EXPECT_EQ(pauses(0s, std::vector(3, quick)), "0s 0s 0s");
}

}  // namespace
}  // namespace muster
