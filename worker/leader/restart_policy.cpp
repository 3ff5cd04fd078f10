#include "worker/leader/restart_policy.h"

#include <algorithm>

namespace muster {
namespace {

constexpr Duration kFirstPause = 1s;
constexpr Duration kLongestPause = 5min;
// An attempt that lasts this long is not part of a crash loop.
constexpr Duration kSteadyAfter = 1min;

// What a shell, Python or argparse says of a command line that it cannot run.
bool is_bad_command(const ProcessReport& process) {
  if (process.exit_code == 126 || process.exit_code == 127) return true;
  if (process.last_output.empty() || !process.exception.empty()) return false;
  const std::string& last = process.last_output.back();
  if (process.exit_code == 1)
    return contains(last, "python") && contains(last, ": No module named");
  return process.exit_code == 2 &&
         (contains(last, "can't open file") ||
          (contains(last, ": error: ") && contains(join(process.last_output, "\n"), "usage: ")));
}

// Whoever has it may let go, and a script that draws its port will draw another.
bool found_its_port_taken(const ProcessReport& process) {
  const std::string error = lowercase(fatal_error(process));
  return contains(error, "address already in use") || contains(error, "eaddrinuse") ||
         contains(error, "server socket has failed to listen");
}

bool is_crash(int signal) {
  return signal == SIGSEGV || signal == SIGABRT || signal == SIGILL || signal == SIGFPE;
}

// A signal from outside, a lost peer and a lost node say nothing about the next attempt. Neither
// does an exit code alone, where there is no step to go by.
std::string identify(const Verdict& verdict, const ProcessReport* culprit, std::int64_t step) {
  std::string place = name_of(verdict.reason) + " at " + verdict.location;
  switch (verdict.reason) {
    case Reason::CollectiveMismatch:
    case Reason::ReplicasDiffer:
    case Reason::RankLeft: return place;
    case Reason::RankStalled: return verdict.location.empty() ? "" : place;
    case Reason::OutOfMemory: return verdict.location.empty() && step == 0 ? "" : place;
    // A new process gets over many an ECC error, and a link comes back. The line is mere chance.
    case Reason::HardwareFault:
      if (culprit != nullptr && is_caused_by_another(*culprit)) return {};
      return name_of(verdict.reason) + " in " + ranges(verdict.culprits);
    case Reason::RankKilled:
      return culprit != nullptr && is_crash(culprit->signal) && !verdict.location.empty() ? place
                                                                                          : "";
    case Reason::RankFailed:
    case Reason::BadDevice:
      if (culprit == nullptr) return place + verdict.message;
      if (is_caused_by_another(*culprit) || found_its_port_taken(*culprit)) return {};
      if (const auto exception = fatal_exception(*culprit)) return place + *exception;
      return step > 0 && culprit->exit_code != kUnseenExit
                 ? formatted("{} {}", place, culprit->exit_code)
                 : "";
    default: return {};
  }
}

template <class T>
bool admits(const std::vector<T>& choices, const std::optional<T>& value) {
  return choices.empty() || std::find(choices.begin(), choices.end(), value) != choices.end();
}

Duration pause_before(const FailurePolicy& policy, int failures_in_a_row) {
  const Duration first = policy.backoff.value_or(kFirstPause);
  Duration pause = failures_in_a_row > 1 ? first : 0s;
  for (int more = 2; more < failures_in_a_row && pause < kLongestPause; ++more) pause *= 2;
  return std::min(pause, std::max(first, kLongestPause));
}

}  // namespace

bool rule_says_to_fail(const FailurePolicy& policy, Reason reason) {
  const auto rule = std::ranges::find_if(policy.rules, [&](const FailureRule& it) {
    return it.on_exit_codes.empty() && admits(it.on_reasons, std::optional(reason));
  });
  return rule != policy.rules.end() && rule->action == RuleAction::Fail;
}

FailedAttempt FailedAttempt::of(const Verdict& verdict, const ProcessReport* culprit,
                                std::int64_t step) {
  FailedAttempt failure{
      .reason = verdict.reason, .error = identify(verdict, culprit, step), .step = step};
  failure.bad_command = verdict.reason == Reason::LaunchFailed;
  if (culprit == nullptr || !culprit->pid) return failure;
  // One that muster stopped is the culprit for its exception, and the signal was muster's own.
  failure.exit_code = culprit->stopped       ? 1
                      : culprit->signal != 0 ? 128 + culprit->signal
                                             : culprit->exit_code;
  if (failure.exit_code == kUnseenExit) failure.exit_code.reset();
  failure.bad_command |= step == 0 && is_bad_command(*culprit);
  return failure;
}

std::string RestartPolicy::why_hopeless(const FailedAttempt& failure) const {
  if (failure.reason == Reason::WorldMismatch)
    return "the script's idea of its ranks would be as wrong again";
  // Its steps and checkpoints may only be out of our sight.
  if (failure.step == 0 && failure.lasted >= kSteadyAfter) return {};
  if (failure.bad_command) return "a command that cannot run would only fail again";
  if (!last_ || failure.error.empty() || failure.error != last_->error ||
      failure.step != last_->step || failure.saved)
    return {};
  return formatted("the same error came twice {}, with no checkpoint written in between",
                   failure.step > 0 ? formatted("at step {}", failure.step) : "before any step");
}

RestartDecision RestartPolicy::decide(const FailurePolicy& policy, const FailedAttempt& failure,
                                      const JobStatus& status) {
  if (!policy.allows_restarts()) return {};
  const std::string hopeless = why_hopeless(failure);
  last_ = failure;
  const bool got_somewhere = failure.lasted >= kSteadyAfter || (failure.saved && failure.step > 0);
  in_a_row_ = got_somewhere ? 1 : in_a_row_ + 1;

  const auto rule = std::find_if(policy.rules.begin(), policy.rules.end(), [&](const auto& it) {
    return admits(it.on_reasons, std::optional(failure.reason)) &&
           admits(it.on_exit_codes, failure.exit_code);
  });
  const bool has_rule = rule != policy.rules.end();
  if (has_rule && rule->action == RuleAction::Fail) {
    return {.why_not = formatted("It was not restarted: `failurePolicy.rules[{}]` says to fail.",
                                 rule - policy.rules.begin())};
  }
  const bool counts = !has_rule || rule->action == RuleAction::Restart;
  const int counted_so_far = status.restarts - status.uncounted_restarts.value_or(0);
  if (status.restarts >= kMostRestarts || (counts && counted_so_far >= policy.max_restarts)) {
    return {.why_not = status.restarts >= kMostRestarts
                           ? formatted("No job restarts more than {} times.", kMostRestarts)
                           : formatted("No restart is left: `failurePolicy.maxRestarts` is {}.",
                                       policy.max_restarts),
            .used_up = true};
  }
  if (!has_rule && !hopeless.empty()) {
    return {.why_not = formatted(
                "It was not restarted: {}. A rule in `failurePolicy.rules` can overrule that.",
                hopeless)};
  }
  return {.restarts = true, .counts = counts, .pause = pause_before(policy, in_a_row_)};
}

}  // namespace muster
