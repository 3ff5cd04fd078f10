#include "jobspec/api/metrics.h"

namespace muster {

MUSTER_ENUM_NAMES(Goal, "min", "max");
MUSTER_ENUM_NAMES(Take, "best", "last");

void Score::count_report(const std::vector<int>& milestones) {
  ++reports;
  const std::size_t next = at_milestones.size();
  if (next < milestones.size() && reports == milestones[next]) at_milestones.push_back(*value);
}

Type Objective::describe() {
  using S = Objective;
  return record<S>(
      "Objective", "The metric by which runs are compared.",
      {field("metric", &S::metric, "Its name, as rank 0 reports it.").required(),
       field("goal", &S::goal, "Whether less or more is better."),
       field("take", &S::take, "Whether a run's best report counts, or its last."),
       field("pattern", &S::pattern,
             "Where to find it in a line of output, if not as `name=value`: a regular expression "
             "whose first group is the number.")});
}

Type MetricsSpec::describe() {
  using S = MetricsSpec;
  return record<S>(
      "Metrics", "Which metrics muster reads from rank 0's output, and which it keeps score of.",
      {field("fromOutput", &S::from_output, "Whether each `name=value` there is a metric."),
       field("patterns", &S::patterns,
             "By a metric's name, a regular expression whose first group is its value."),
       field("objective", &S::objective, "For `status.score`. A sweep sets it for its trials."),
       field("milestones", &S::milestones,
             "Rising numbers of reports at which the score is noted. A sweep sets them."),
       field("scoreSoFar", &S::score_so_far,
             "To go on from. A sweep sets it for a trial that it tries again.")});
}

Type MetricReport::describe() {
  using S = MetricReport;
  return record<S>("MetricReport", "What rank 0 reported at one time.",
                   {field("format", &S::format, "The version of this form."),
                    field("time", &S::time, "When.").required(),
                    field("attempt", &S::attempt, "In which start of the ranks."),
                    field("step", &S::step, "The step that it gave, if any."),
                    field("metrics", &S::metrics, "The values.").kept_empty(),
                    field("notFinite", &S::not_finite, "Those that were NaN or infinite.")});
}

Type TrainingPoint::describe() {
  using S = TrainingPoint;
  return record<S>("TrainingPoint", "How far training had come, by the script's own count.",
                   {field("epoch", &S::epoch, "If the script gave one."),
                    field("step", &S::step, "If the script gave one.")});
}

Type Score::describe() {
  using S = Score;
  return record<S>(
      "Score", "Where a run stands on its objective.",
      {field("reports", &S::reports, "How often it has been reported."),
       field("value", &S::value, "The best or the last, as `take` says."),
       field("atMilestones", &S::at_milestones, "The value at each that was reached."),
       field("diverged", &S::diverged, "Whether a report was NaN or infinite."),
       field("unreadable", &S::unreadable,
             "The first report that was not one number. `value` is then in doubt."),
       field("point", &S::point,
             "Of the last report. After a restart, none up to it counts again."),
       field("mayRepeat", &S::may_repeat, "How many of `reports` may have been counted twice.")});
}

}  // namespace muster
