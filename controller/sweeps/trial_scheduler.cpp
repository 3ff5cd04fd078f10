#include "controller/sweeps/trial_scheduler.h"

#include <algorithm>

#include "common/doc/codec.h"
#include "controller/sweeps/pruning.h"
#include "controller/sweeps/trial_outcome.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

class TrialScheduler {
 public:
  TrialScheduler(const SweepSnapshot& snapshot, SweepStatus& status, Timestamp time)
      : snapshot_(snapshot),
        spec_(snapshot.spec),
        status_(status),
        time_(time),
        total_(trial_count(spec_)) {}

  TrialPlan run() {
    const std::string before = summary();
    std::map<int, std::string> active;
    for (const Trial& trial : status_.trials) {
      if (!trial.has_ended()) active[trial.number] = to_json(trial);
    }
    closing_ = why_closing();
    for (const auto& [number, text] : active) follow(trial(number));
    // After all have been heard, so that each is compared with as many as can be.
    for (const int number : at_new_rung_) compare(trial(number));
    for (const auto& [number, text] : active) stop_if_due(trial(number));
    doubts_ = alike_first_failures(status_.trials);
    // Something has gone that every trial needs, and the rest would be used up in moments.
    const Trial* unlaunched = doubts_ == 0 && std::ssize(status_.trials) < total_
                                  ? last_of_failed_launches(status_.trials)
                                  : nullptr;
    if (unlaunched != nullptr) cannot_launch_ = unlaunched->verdict;
    if (!closing_ && !snapshot_.pausing) fill();
    sum_up();
    for (const auto& [number, text] : active) plan_.has_changed |= text != to_json(trial(number));
    plan_.has_changed |= summary() != before;
    return std::move(plan_);
  }

 private:
  Trial& trial(int number) { return status_.trials.at(number - 1); }

  [[nodiscard]] std::string summary() const {
    return formatted("{} {} {}", name_of(status_.phase), status_.trials.size(), status_.message);
  }

  [[nodiscard]] int count_active() const {
    return static_cast<int>(
        std::ranges::count_if(status_.trials, [](const Trial& it) { return !it.has_ended(); }));
  }

  std::optional<StopCause> why_closing() {
    if (snapshot_.cancelled) return StopCause::SweepEnded;
    if (!spec_.time_limit || !status_.start_time) return std::nullopt;
    const Timestamp deadline = *status_.start_time + *spec_.time_limit - snapshot_.time_to_stop;
    if (time_ >= deadline) return StopCause::TimeLimit;
    plan_.look_again = deadline;
    return std::nullopt;
  }

  void follow(Trial& trial) {
    const auto found = snapshot_.observed.find(trial.number);
    if (found == snapshot_.observed.end()) return;
    const TrialObservation& seen = found->second;
    if (!seen.job && !trial.start_time && !closing_) return unstarted_.push_back(trial.number);
    if (seen.job) take_in(trial, *seen.job);
    if (seen.job && !is_final(seen.job->phase)) return;
    if (closing_ && (!trial.stop || trial.stop == StopCause::Paused)) trial.stop = closing_;
    conclude(trial, seen, spec_, status_.id, time_);
    announce(trial);
    has_new_outcome_ |= trial.has_ended();
    plan_.must_be_kept |= !trial.has_ended();
    if (!trial.has_ended()) unstarted_.push_back(trial.number);
  }

  void take_in(Trial& trial, const JobStatus& job) {
    if (!trial.start_time) trial.start_time = job.submit_time.value_or(time_);
    const bool waits = job.phase == Phase::Pending || job.phase == Phase::Starting;
    trial.phase = waits ? TrialPhase::Pending : TrialPhase::Running;
    trial.message = waits ? shorten(job.message, 300) : "";
    if (!spec_.objective || !job.score) return;
    const Score& score = *job.score;
    // A score in doubt is compared with no other.
    const bool is_whole = score.unreadable.empty();
    if (is_whole && !score.at_milestones.empty() && score.at_milestones != trial.at_rungs)
      at_new_rung_.push_back(trial.number);
    trial.reports = score.reports;
    trial.objective = is_whole && !score.diverged ? score.value : std::nullopt;
    trial.at_rungs = is_whole ? score.at_milestones : std::vector<double>{};
    if (is_final(job.phase)) return;
    if (score.diverged) ask_to_stop(trial, StopCause::Diverged);
    // Not at the last report itself, after which a script saves its model.
    if (spec_.early_stopping &&
        score.reports - score.may_repeat.value_or(0) > spec_.early_stopping->asha.max_reports)
      ask_to_stop(trial, StopCause::MaxReports);
  }

  // It goes on if it is in the best 1/reductionFactor of all that have come this far, or is the
  // best.
  void compare(Trial& trial) {
    if (trial.has_ended() || !trial.start_time || !spec_.early_stopping) return;
    const std::size_t rung = trial.at_rungs.size() - 1;
    int arrived = 0, better = 0;
    for (const Trial& other : status_.trials) {
      if (other.at_rungs.size() <= rung || other.phase == TrialPhase::Failed) continue;
      ++arrived;
      better += spec_.objective->prefers(other.at_rungs[rung], trial.at_rungs[rung]) ? 1 : 0;
    }
    if (better >= std::max(1, arrived / spec_.early_stopping->asha.reduction_factor))
      ask_to_stop(trial, StopCause::Outranked);
  }

  void ask_to_stop(Trial& trial, StopCause cause) {
    if (trial.stop) return;
    trial.stop = cause;
    plan_.must_be_kept = true;
  }

  void stop_if_due(Trial& trial) {
    if (trial.has_ended() || !trial.start_time) return;
    if (closing_ || snapshot_.pausing) ask_to_stop(trial, closing_.value_or(StopCause::Paused));
    if (trial.stop) plan_.stop.push_back(trial.number);
  }

  void fill() {
    int running = count_active() - static_cast<int>(unstarted_.size());
    for (const int number : unstarted_) {
      if (running++ < snapshot_.room) plan_.start.push_back(number);
    }
    // While the job is in doubt, those that run already will settle it.
    for (; running < snapshot_.room && std::ssize(status_.trials) < total_ && doubts_ == 0 &&
           !cannot_launch_;
         ++running) {
      const int number = static_cast<int>(status_.trials.size()) + 1;
      status_.trials.push_back(
          {number, trial_id(status_.id, number, 1), values_of_trial(spec_, number)});
      plan_.start.push_back(number);
    }
    if (!status_.start_time && !status_.trials.empty()) status_.start_time = time_;
  }

  void announce(const Trial& trial) {
    const std::string score =
        trial.objective && spec_.objective
            ? formatted(" {} is {:.6g}.", spec_.objective->metric, *trial.objective)
            : "";
    const std::string detail = trial.verdict ? trial.verdict->message : trial.message + score;
    Event& event = plan_.events.emplace_back(Event::normal(
        trial.has_ended() ? "Trial" + name_of(trial.phase) : "TrialRetried",
        std::string(
            trim(formatted("Trial {}: {}", trial.number,
                           trim(detail).empty() ? name_of(trial.phase) + "." : trim(detail)))),
        time_));
    if (trial.verdict) event.type = "Warning";
  }

  void choose_best() {
    const Trial* best = nullptr;
    for (const Trial& trial : status_.trials) {
      if (!trial.is_ranked() || !spec_.objective) continue;
      if (best == nullptr || spec_.objective->prefers(*trial.objective, *best->objective))
        best = &trial;
    }
    status_.best = best != nullptr ? std::optional(*best) : std::nullopt;
  }

  [[nodiscard]] std::string best_text() const {
    if (!status_.best) return {};
    return formatted(" The best is trial {}, with {} {:.6g}.", status_.best->number,
                     spec_.objective->metric, *status_.best->objective);
  }

  void enter(Phase phase, const std::string& message) {
    const bool is_new = phase != status_.phase;
    status_.enter(phase, message, time_);
    if (!is_new) return;
    Event& event = plan_.events.emplace_back(Event::normal(name_of(phase), message, time_));
    if (phase == Phase::Failed) event.type = "Warning";
  }

  void sum_up() {
    const int active = count_active(), ended = static_cast<int>(status_.trials.size()) - active;
    status_.ended = formatted("{}/{}", ended, total_);
    choose_best();
    const bool is_over =
        active == 0 && (closing_ || doubts_ > 0 || cannot_launch_ || ended >= total_);
    if (has_new_outcome_ || is_over) plan_.prune = trials_to_prune(spec_, status_);
    if (is_over) return end(ended);
    const std::string progress =
        formatted("{} of {} ended.{}", ended, counted(total_, "trial"), best_text());
    if (closing_)
      return enter(Phase::Running,
                   formatted("Stopping {}. {}", counted(active, "trial"), progress));
    if (!snapshot_.suspension.empty())
      return enter(Phase::Suspended, snapshot_.suspension + " " + progress);
    enter(Phase::Running, progress + why_all_wait());
  }

  [[nodiscard]] std::string why_all_wait() const {
    if (doubts_ > 0)
      return " The first have failed alike, so no more start unless another gets further.";
    const auto is_running = [](const Trial& it) { return it.phase == TrialPhase::Running; };
    const auto waiting = std::ranges::find(status_.trials, TrialPhase::Pending, &Trial::phase);
    if (waiting == status_.trials.end() || waiting->message.empty() ||
        std::ranges::any_of(status_.trials, is_running))
      return {};
    return formatted(" Trial {}: {}", waiting->number, waiting->message);
  }

  [[nodiscard]] std::string tally() const {
    Strings parts;
    for (const TrialPhase phase :
         {TrialPhase::Succeeded, TrialPhase::Stopped, TrialPhase::Failed, TrialPhase::Cancelled}) {
      if (const auto count = std::ranges::count(status_.trials, phase, &Trial::phase); count > 0)
        parts.push_back(formatted("{} {}", count, lowercase(name_of(phase))));
    }
    if (parts.empty()) return "No trial ran.";
    const auto unread = std::ranges::count_if(status_.trials, [](const Trial& it) {
      return it.verdict && it.verdict->reason == Reason::UnreadableMetric;
    });
    return formatted(
        "Of {}, {}.{}{}", counted(std::ssize(status_.trials), "trial"), join(parts, ", "),
        best_text(),
        unread == 0 ? ""
                    : formatted(" The score of {} could not be read.", counted(unread, "trial")));
  }

  void end(int ended) {
    if (snapshot_.cancelled) return enter(Phase::Cancelled, "Cancelled on request. " + tally());
    if (cannot_launch_) {
      status_.verdict = cannot_launch_;
      return enter(Phase::Failed, formatted("Trials can no longer be started: {} {}",
                                            cannot_launch_->message, tally()));
    }
    const auto has_result = [&](const Trial& it) {
      return spec_.objective ? it.is_ranked()
                             : it.phase == TrialPhase::Succeeded || it.phase == TrialPhase::Stopped;
    };
    const std::string text =
        (closing_ && ended < total_ ? "The sweep reached its time limit. " : "") + tally();
    if (std::ranges::any_of(status_.trials, has_result)) {
      return enter(Phase::Succeeded, text);
    }
    const auto failed = std::ranges::find(status_.trials, TrialPhase::Failed, &Trial::phase);
    if (failed == status_.trials.end()) {
      status_.verdict = {.reason = Reason::NoObjective,
                         .message = "No trial lasted until it had a result.",
                         .hint = "Raise the time limit, or report the objective sooner."};
      return enter(Phase::Failed, text + " " + status_.verdict->message);
    }
    status_.verdict = failed->verdict;
    enter(Phase::Failed,
          doubts_ > 0
              ? formatted("Each of the first {} trials failed in the same way: {}", doubts_,
                          failed->verdict->message)
              : formatted("{} Trial {}: {}", text, failed->number, failed->verdict->message));
  }

  const SweepSnapshot& snapshot_;
  const SweepSpec& spec_;
  SweepStatus& status_;
  Timestamp time_;
  int total_;
  TrialPlan plan_;
  std::optional<StopCause> closing_;
  std::vector<int> unstarted_, at_new_rung_;
  int doubts_ = 0;
  std::optional<Verdict> cannot_launch_;
  bool has_new_outcome_ = false;
};

}  // namespace

TrialPlan schedule_trials(const SweepSnapshot& snapshot, SweepStatus& status, Timestamp time) {
  return is_final(status.phase) ? TrialPlan{} : TrialScheduler(snapshot, status, time).run();
}

}  // namespace muster
