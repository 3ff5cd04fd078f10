#include "cli/output/sweep_views.h"

#include <algorithm>

#include "cli/output/csv.h"
#include "cli/output/views.h"
#include "common/doc/codec.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

constexpr int kTopInStatus = 20;
constexpr int kTopInExplanation = 5;
constexpr int kMostPlanned = 10;

std::string shown(const Value& value) {
  return shorten(printable(value.is(Value::Kind::Text) ? value.text : write_json(value)), 40);
}

std::string score_text(const std::optional<double>& score) {
  return score ? formatted("{:.6g}", *score) : "-";
}

Value param_of(const Trial& trial, const std::string& name) {
  const auto found = trial.params.find(name);
  return found != trial.params.end() ? found->second : Value();
}

std::string note_on(const Trial& trial) {
  if (!trial.verdict) return trial.message;
  return formatted("{}: {}", name_of(trial.verdict->reason), trial.verdict->message);
}

std::string leaderboard_table(const Sweep& sweep, int top, Timestamp time) {
  const SweepSpec& spec = sweep.spec;
  std::vector<Strings> rows{{"TRIAL", "PHASE"}};
  if (spec.objective) rows[0].insert(rows[0].end(), {printable(spec.objective->metric), "REPORTS"});
  for (const auto& [name, dimension] : spec.space) rows[0].push_back(printable(name));
  rows[0].insert(rows[0].end(), {"TIME", "MESSAGE"});
  int left_out = 0;
  for (const Trial* trial : leaderboard(spec, *sweep.status)) {
    if (std::ssize(rows) > top && trial->has_ended()) {
      ++left_out;
      continue;
    }
    Strings& row = rows.emplace_back(Strings{trial->id, name_of(trial->phase)});
    if (spec.objective)
      row.insert(row.end(), {score_text(trial->objective), std::to_string(trial->reports)});
    for (const auto& [name, dimension] : spec.space) row.push_back(shown(param_of(*trial, name)));
    row.push_back(trial->start_time
                      ? approximate(trial->completion_time.value_or(time) - *trial->start_time)
                      : "-");
    row.push_back(shorten(printable(note_on(*trial)), 70));
  }
  if (rows.size() == 1) return {};
  const std::string more =
      formatted("and {} more: muster status {} -o csv\n", left_out, sweep.status->id);
  return "\n" + table(rows) + (left_out > 0 ? more : "");
}

}  // namespace

std::string sweep_table(const std::vector<Sweep>& sweeps, Timestamp time) {
  std::vector<Strings> rows{{"SWEEP", "PHASE", "BACKEND", "ENDED", "BEST", "AGE", "MESSAGE"}};
  for (const Sweep& sweep : sweeps) {
    const SweepStatus& status = *sweep.status;
    rows.push_back({status.id, name_of(status.phase), name_of(sweep.spec.job.backend),
                    status.ended.empty() ? "-" : status.ended,
                    score_text(status.best ? status.best->objective : std::nullopt),
                    approximate(time - status.submit_time.value_or(time)),
                    shorten(printable(status.message), 70)});
  }
  return table(rows);
}

std::string sweep_details(const Sweep& sweep, Timestamp time) {
  const SweepStatus& status = *sweep.status;
  std::vector<Strings> rows{{"id:", status.id}, {"phase:", name_of(status.phase)}};
  const auto add = [&](const char* label, const std::string& text) {
    if (!text.empty()) rows.push_back({label, printable(text)});
  };
  add("message:", status.message);
  add("backend:", name_of(sweep.spec.job.backend));
  add("slurm job:", status.scheduler_id);
  if (status.best) add("best checkpoints:", status.best->checkpoint_dir);
  add("directory:", status.dir);
  return table(rows) + leaderboard_table(sweep, kTopInStatus, time);
}

std::string leaderboard_csv(const Sweep& sweep) {
  std::vector<Value> header{"trial", "id", "phase", "objective", "reports"};
  for (const auto& [name, dimension] : sweep.spec.space) header.emplace_back("params." + name);
  header.insert(header.end(), {"reason", "message", "checkpointDir"});
  std::string text = csv_record(header);
  for (const Trial* trial : leaderboard(sweep.spec, *sweep.status)) {
    std::vector<Value> row{trial->number, trial->id, name_of(trial->phase),
                           encode(trial->objective), trial->reports};
    for (const auto& [name, dimension] : sweep.spec.space) row.push_back(param_of(*trial, name));
    row.emplace_back(trial->verdict ? name_of(trial->verdict->reason) : "");
    row.emplace_back(trial->verdict ? trial->verdict->message : trial->message);
    row.emplace_back(trial->checkpoints_deleted ? "" : trial->checkpoint_dir);
    text += csv_record(row);
  }
  return text;
}

std::string sweep_explanation(const Sweep& sweep, Timestamp time) {
  const SweepStatus& status = *sweep.status;
  const std::string after =
      status.start_time && status.completion_time
          ? " after " + approximate(*status.completion_time - *status.start_time)
          : "";
  const std::string state = status.verdict
                                ? formatted("failed{}: {}", after, name_of(status.verdict->reason))
                            : status.phase == Phase::Succeeded ? "succeeded" + after
                            : status.phase == Phase::Cancelled ? "was cancelled" + after
                                                               : "is " + name_of(status.phase);
  std::string text = formatted("{} {}\n  {}\n", status.id, state, printable(status.message));
  if (status.verdict) text += place_and_hint(*status.verdict);
  const auto failed = std::ranges::find(status.trials, TrialPhase::Failed, &Trial::phase);
  if (failed != status.trials.end())
    text += formatted("  the first failure: muster why {}\n", failed->id);
  if (status.best && !status.best->checkpoint_dir.empty())
    text += formatted("  best checkpoints: {}\n", printable(status.best->checkpoint_dir));
  return text + leaderboard_table(sweep, kTopInExplanation, time);
}

std::string trial_line(const SweepSpec& spec, const Trial& trial) {
  Strings parts;
  if (!trial.has_ended()) {
    for (const auto& [name, value] : trial.params)
      parts.push_back(printable(name) + "=" + shown(value));
    return formatted("trial {} started{}: {}\n", trial.number, trial.tries > 1 ? " again" : "",
                     join(parts, " "));
  }
  if (trial.objective && spec.objective)
    parts.push_back(
        formatted("{} is {}.", printable(spec.objective->metric), score_text(trial.objective)));
  if (const std::string note = note_on(trial); !note.empty()) parts.push_back(printable(note));
  return formatted("trial {} {}{}{}\n", trial.number, lowercase(name_of(trial.phase)),
                   parts.empty() ? "" : ": ", join(parts, " "));
}

std::string planned_trials(const SweepSpec& spec) {
  const int count = trial_count(spec);
  std::vector<Strings> rows{{"TRIAL"}};
  for (const auto& [name, dimension] : spec.space) rows[0].push_back(printable(name));
  for (int number = 1; number <= std::min(count, kMostPlanned); ++number) {
    Strings& row = rows.emplace_back(Strings{std::to_string(number)});
    for (const auto& [name, value] : values_of_trial(spec, number)) row.push_back(shown(value));
  }
  return table(rows) +
         (count > kMostPlanned ? formatted("and {} more\n", count - kMostPlanned) : "");
}

}  // namespace muster
