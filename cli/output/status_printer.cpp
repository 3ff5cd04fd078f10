#include "cli/output/status_printer.h"

#include <algorithm>

#include "cli/output/sweep_views.h"
#include "cli/output/views.h"
#include "controller/home/reconciler.h"

namespace muster {

void StatusPrinter::say(const std::string& line) {
  console_.say(formatted("muster: {}\n", printable(line)));
}

void StatusPrinter::show(const Document& document) {
  const Phase phase = document.phase();
  // A wait that is over in a moment is not worth a line.
  const bool waits = (phase == Phase::Pending || phase == Phase::Starting) && now() >= quiet_until_;
  if (waits && std::exchange(shown_wait_, document.message()) != document.message())
    say(document.message());
  document.is_sweep() ? show_trials(document.sweep()) : show_job(*document.job().status);
  if (is_final(phase)) return;
  console_.show_progress(document.is_sweep() ? printable(document.message())
                                             : progress_line(*document.job().status, wall_clock()));
}

void StatusPrinter::show_job(const JobStatus& status) {
  const auto lost = std::ranges::find(status.conditions, kOutOfTouch, &Condition::type);
  const bool is_lost = lost != status.conditions.end();
  if (std::exchange(is_out_of_touch_, is_lost) != is_lost)
    say(is_lost ? lost->message : "In touch again.");
  for (const auto& attempt : status.attempts) {
    if (!attempt.verdict || attempt.number <= shown_attempt_) continue;
    shown_attempt_ = attempt.number;
    say(formatted("attempt {}: {}", attempt.number, attempt.verdict->message));
  }
  if (!status.attempts.empty() && status.attempts.back().warm == false &&
      std::exchange(shown_why_cold_, status.attempts.back().why_cold) != shown_why_cold_)
    say("restarted cold: " + shown_why_cold_);
  for (const Verdict& warning : status.warnings) show_warning(warning, is_final(status.phase));
  show_breakpoints(status);
}

void StatusPrinter::show_breakpoints(const JobStatus& status) {
  constexpr std::size_t kMostShown = 8;
  std::erase_if(shown_breakpoints_, [&](int rank) {
    return rank >= std::ssize(status.ranks) || !status.ranks[rank].breakpoint;
  });
  for (const RankStatus& rank : status.ranks) {
    // Its own prompt is on this screen.
    if (!rank.breakpoint || (rank.rank == 0 && rank.breakpoint->reads_input && console_.is_live()))
      continue;
    if (shown_breakpoints_.size() < kMostShown && shown_breakpoints_.insert(rank.rank).second) {
      say(formatted("rank {} is at a breakpoint, at {}. Run `{}`.", rank.rank,
                    rank.breakpoint->location, rank.breakpoint->attach));
    }
  }
}

// A warning is shown once, and so is its end.
void StatusPrinter::show_warning(const Verdict& warning, bool job_has_ended) {
  const std::string key = formatted("{} {} {}", name_of(warning.reason), warning.location,
                                    warning.location.empty() ? warning.message : "");
  if (shown_warnings_.insert(key).second) console_.say("muster: " + warning_text(warning));
  if (warning.over == true && !job_has_ended && shown_warnings_.insert("over " + key).second) {
    say(formatted("that is over ({}{})", name_of(warning.reason),
                  warning.location.empty() ? "" : " at " + warning.location));
  }
}

void StatusPrinter::show_trials(const Sweep& sweep) {
  std::string lines;
  for (const Trial& trial : sweep.status->trials) {
    if (!trial.start_time && !trial.has_ended()) continue;
    const std::string state = trial.id + (trial.has_ended() ? " ended" : "");
    if (std::exchange(shown_trials_[trial.number], state) != state)
      lines += "muster: " + trial_line(sweep.spec, trial);
  }
  if (!lines.empty()) console_.say(lines);
}

void StatusPrinter::show_end(const Document& document) {
  console_.show_progress("");
  console_.show_unfinished("");
  if (shown_warnings_.empty()) return console_.say("muster: " + explanation(document));
  TrainingJob job = document.job();
  job.status->warnings.clear();
  console_.say("muster: " + explanation(job));
}

std::string explanation(const Document& document) {
  return document.is_sweep() ? sweep_explanation(document.sweep(), wall_clock())
                             : explanation(*document.job().status, wall_clock());
}

}  // namespace muster
