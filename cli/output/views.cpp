#include "cli/output/views.h"

#include <algorithm>
#include <cmath>

#include "common/sequences.h"
#include "jobspec/api/backend_definition.h"

namespace muster {
namespace {

constexpr std::size_t kMostRankRows = 32;
constexpr std::size_t kMostPastWarnings = 3;

std::string run_time(const JobStatus& status, Timestamp time) {
  return status.start_time ? approximate(status.completion_time.value_or(time) - *status.start_time)
                           : "-";
}

template <class Number>
std::string or_dash(const std::optional<Number>& number) {
  return number ? std::to_string(*number) : "-";
}

std::string step_and_metrics(const JobStatus& status) {
  Strings parts;
  if (status.step) parts.push_back(formatted("step {}", *status.step));
  for (const auto& [name, value] : status.metrics) {
    parts.push_back(std::abs(value) >= 1000 && std::abs(value) < 1e9
                        ? formatted("{}={:.0f}", printable(name), value)
                        : formatted("{}={:.4g}", printable(name), value));
  }
  for (const auto& name : status.not_finite) parts.push_back(printable(name) + "=NaN/inf");
  return join(parts, "  ");
}

std::string unreadable_values(const JobStatus& status) {
  Strings parts;
  for (const auto& [name, text] : status.unreadable)
    parts.push_back(formatted("{}={}", name, text));
  return join(parts, "  ");
}

// "4m2s training (91% useful), 20s starting, 3s queued"
std::string time_spent(JobStatus status, Timestamp time) {
  status.update_time_spent(time);
  if (!status.time_spent) return {};
  Strings parts;
  using enum TimeUse;
  const auto& useful = status.time_spent->useful_share;
  for (const TimeUse use : {Training, Evaluating, Compiling, Checkpointing, Lost, Starting, Stalled,
                            Restarting, Queued}) {
    const Duration spent = status.time_spent->under(use);
    if (spent < 50ms) continue;
    const std::string what = use != Training ? name_of(use)
                             : useful        ? formatted("training ({:.0f}% useful)", 100 * *useful)
                                             : "running (no step was seen)";
    parts.push_back(formatted("{} {}", approximate(spent), what));
  }
  return join(parts, ", ");
}

std::string verdict_text(const Verdict& verdict) {
  return formatted("  {}\n{}{}", printable(verdict.message), place_and_hint(verdict),
                   evidence_text(verdict.evidence));
}

// Those that are over take a line each, and only the last few.
std::string past_warnings(const JobStatus& status) {
  Strings lines;
  for (const auto& warning : status.warnings) {
    if (warning.over != true) continue;
    lines.push_back(formatted(
        "warning, now over ({}): {}{}\n", name_of(warning.reason), printable(warning.message),
        warning.location.empty() ? "" : " At " + printable(warning.location)));
  }
  keep_last(lines, kMostPastWarnings);
  return join(lines, "");
}

// But for a stall that has become the verdict.
std::string present_warnings(const JobStatus& status) {
  std::string text;
  for (const auto& warning : status.warnings) {
    const bool is_verdict =
        status.verdict && warning.over == false && warning.reason == status.verdict->reason;
    if (warning.over != true && !is_verdict) text += warning_text(warning);
  }
  return text;
}

std::string rank_state(const RankStatus& rank) {
  if (rank.breakpoint && rank.phase == RankPhase::Running)
    return formatted("Running (breakpoint at {})", printable(rank.breakpoint->location));
  if (!rank.signal.empty()) return formatted("{} ({})", name_of(rank.phase), rank.signal);
  if (rank.exit_code.value_or(0) != 0)
    return formatted("{} (exit {})", name_of(rank.phase), *rank.exit_code);
  return name_of(rank.phase);
}

std::string ranks_by_state(const JobStatus& status) {
  std::map<std::string, std::vector<int>> groups;
  for (const auto& rank : status.ranks) groups[rank_state(rank)].push_back(rank.rank);
  Strings parts;
  for (const auto& [state, ranks] : groups) {
    parts.push_back(formatted("{} {}", shorten(ranges(ranks), 60), state));
  }
  return join(parts, "; ");
}

std::string rank_table(const JobStatus& status) {
  if (status.ranks.size() > kMostRankRows) return "ranks: " + ranks_by_state(status) + "\n";
  std::vector<Strings> rows{{"RANK", "NODE", "PID", "PHASE", "STEP", "GPUS"}};
  for (const auto& rank : status.ranks) {
    rows.push_back({std::to_string(rank.rank), printable(rank.node), or_dash(rank.pid),
                    rank_state(rank), or_dash(rank.step),
                    rank.gpus.empty() ? "-" : printable(join(rank.gpus, ","))});
  }
  return table(rows);
}

}  // namespace

std::string evidence_text(const std::vector<Evidence>& all) {
  std::string text = all.empty() ? "" : "\n";
  for (const auto& evidence : all) {
    text += formatted("  {}{}\n", printable(evidence.title), evidence.lines.empty() ? "" : ":");
    for (const auto& line : evidence.lines) text += formatted("  | {}\n", printable(line));
  }
  return text;
}

std::string place_and_hint(const Verdict& verdict) {
  std::string text;
  if (!verdict.location.empty()) text += formatted("  at {}\n", printable(verdict.location));
  if (!verdict.source.empty()) text += formatted("    {}\n", printable(verdict.source));
  if (!verdict.hint.empty()) text += formatted("  hint: {}\n", printable(verdict.hint));
  return text;
}

std::string job_table(const std::vector<TrainingJob>& jobs, Timestamp time) {
  std::vector<Strings> rows{{"ID", "PHASE", "BACKEND", "RANKS", "STEP", "TIME", "AGE", "MESSAGE"}};
  for (const auto& job : jobs) {
    const JobStatus& status = *job.status;
    rows.push_back({status.id, name_of(status.phase), name_of(job.spec.backend),
                    std::to_string(world_size_of(job.spec, status)), or_dash(status.step),
                    run_time(status, time), approximate(time - status.submit_time.value_or(time)),
                    shorten(printable(status.message), 70)});
  }
  return table(rows);
}

std::string job_details(const TrainingJob& job, Timestamp time) {
  const JobStatus& status = *job.status;
  std::vector<Strings> rows{{"id:", status.id}, {"phase:", name_of(status.phase)}};
  const auto add = [&](const char* label, const std::string& text) {
    if (!text.empty()) rows.push_back({label, printable(text)});
  };
  if (status.verdict) add("reason:", name_of(status.verdict->reason));
  add("message:", status.message);
  add("backend:", name_of(job.spec.backend));
  add("slurm job:", status.scheduler_id);
  if (status.start_time) add("time:", run_time(status, time));
  add("time spent:", time_spent(status, time));
  add("progress:", step_and_metrics(status));
  add("not a number:", unreadable_values(status));
  if (status.master) add("master:", formatted("{}:{}", status.master->addr, status.master->port));
  if (status.restarts > 0) add("restarts:", std::to_string(status.restarts));
  if (status.disruptions > 0) add("disruptions:", std::to_string(status.disruptions));
  for (const auto& warning : status.warnings)
    add(warning.over == true ? "past warning:" : "warning:", warning.message);
  if (const auto commit = lookup(job.metadata.annotations, kGitCommit)) {
    const bool is_changed = lookup(job.metadata.annotations, kGitChanged) == "true";
    add("commit:", *commit + (is_changed ? ", with changes" : ""));
  }
  Strings versions;
  for (const auto& [name, version] : status.versions)
    versions.push_back(formatted("{} {}", name, version));
  add("versions:", join(versions, "; "));
  add("directory:", status.dir);
  if (!status.remote_dir.empty())
    add("on the host:", node_traits(job.spec).host + ":" + status.remote_dir);
  return table(rows) + (status.ranks.empty() ? "" : "\n" + rank_table(status));
}

std::string progress_line(const JobStatus& status, Timestamp time) {
  if (status.phase != Phase::Running)
    return formatted("{}: {}", name_of(status.phase), printable(status.message));
  // The start may be from a clock that is ahead of ours.
  const auto running = std::chrono::floor<std::chrono::seconds>(
      time - std::min(status.start_time.value_or(time), time));
  const std::string progress = step_and_metrics(status);
  return formatted("Running {}  {}{}{}", counted(std::ssize(status.ranks), "rank"),
                   format_duration(running), progress.empty() ? "" : "  ", progress);
}

std::string explanation(const JobStatus& status, Timestamp time) {
  const std::string after = status.start_time ? " after " + run_time(status, time) : "";
  std::string text = status.id;
  if (!is_final(status.phase)) {
    text += formatted(" is {}\n  {}\n", name_of(status.phase), printable(status.message));
  } else if (status.verdict) {
    text += formatted(" failed{}: {}\n{}", after, name_of(status.verdict->reason),
                      verdict_text(*status.verdict));
  } else if (status.phase == Phase::Succeeded) {
    text += formatted(" succeeded{}\n", after);
  } else {
    text += formatted(" {}{}\n  {}\n", status.phase == Phase::Failed ? "failed" : "was cancelled",
                      after, printable(status.message));
  }

  // Of a job that goes on, a warning is the nearest thing to a verdict.
  if (!is_final(status.phase)) text += present_warnings(status);
  text += evidence_text(status.places);

  std::string rest;
  if (const std::string progress = step_and_metrics(status); !progress.empty())
    rest += "  " + progress + "\n";
  if (!status.ranks.empty() && status.phase != Phase::Succeeded) {
    rest += formatted("  ranks: {}\n", ranks_by_state(status));
  }
  const bool has_resized = std::ranges::any_of(
      status.attempts, [&](const Attempt& it) { return it.nodes != status.attempts[0].nodes; });
  const auto size_of = [&](const Attempt& it) {
    return has_resized && it.nodes ? ", on " + counted(*it.nodes, "node") : "";
  };
  for (const auto& attempt : status.attempts) {
    const bool recent = attempt.number + 5 > status.attempts.back().number;
    if (!attempt.verdict || !recent) continue;
    rest += formatted("  attempt {}{}: {}\n", attempt.number, size_of(attempt),
                      printable(attempt.verdict->message));
  }
  if (has_resized && !status.attempts.back().verdict)
    rest += formatted("  attempt {}{}\n", status.attempts.back().number,
                      size_of(status.attempts.back()));
  for (const ExcludedNode& it : status.excluded_nodes)
    rest += formatted("  avoids {} until {}\n", printable(it.node), format_timestamp(it.until));
  if (!status.attempts.empty() && !status.attempts.back().why_cold.empty()) {
    rest += formatted("  attempt {} started cold: {}\n", status.attempts.back().number,
                      printable(status.attempts.back().why_cold));
  }
  if (!status.not_restarted.empty()) rest += formatted("  {}\n", printable(status.not_restarted));
  if (const std::string spent = time_spent(status, time); !spent.empty())
    rest += "  time: " + spent + "\n";
  if (status.verdict) rest += formatted("  logs: muster logs {}\n", status.id);
  if (status.verdict || !status.places.empty()) text += "\n";
  return text + rest + (is_final(status.phase) ? present_warnings(status) : "") +
         past_warnings(status);
}

std::string warning_text(const Verdict& warning) {
  return formatted("warning ({}): {}\n{}", name_of(warning.reason), printable(warning.message),
                   place_and_hint(warning));
}

}  // namespace muster
