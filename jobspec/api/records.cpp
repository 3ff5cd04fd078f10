#include "jobspec/api/records.h"

#include <tuple>

namespace muster {

Type JobRecord::describe() {
  using S = JobRecord;
  return record<S>("JobRecord", "",
                   {field("format", &S::format), field("id", &S::id).required(),
                    field("submitTime", &S::submit_time), field("host", &S::host),
                    field("idempotencyKey", &S::idempotency_key),
                    field("requestDigest", &S::request_digest), field("allocation", &S::allocation),
                    field("sweep", &S::sweep), field("job", &S::job).required()});
}

Type LaunchPlan::describe() {
  using S = LaunchPlan;
  return record<S>("LaunchPlan", "",
                   {field("format", &S::format), field("id", &S::id).required(),
                    field("dir", &S::dir).required(), field("controller", &S::controller),
                    field("job", &S::job).required()});
}

bool LaunchReport::is_older_than(const LaunchReport& other) const {
  return std::tie(launch, sequence) < std::tie(other.launch, other.sequence);
}

Verdict LaunchReport::cause_of_requeue() const {
  if (outlook && outlook->verdict) return *outlook->verdict;
  return {.reason = Reason::NodeLost,
          .message = "The job's first node was lost, and its leader with it.",
          .hint = "`sinfo -R` says what became of it, and `slurm.exclude` avoids it."};
}

JobStatus LaunchReport::status_after_requeue(Timestamp time) const {
  JobStatus after = status;
  if (is_final(after.phase) || after.phase == Phase::Pending) return after;
  // Nothing is known to have run since the leader's last word.
  if (after.time_spent) after.time_spent->current = TimeUse::Queued;
  after.end(Outcome::disruption(cause_of_requeue()), time);
  return after;
}

Type JobHandle::describe() {
  using S = JobHandle;
  return record<S>(
      "Receipt", "",
      {field("format", &S::format), field("handle", &S::handle), field("pid", &S::pid),
       field("cluster", &S::cluster), field("name", &S::name), field("task", &S::task)});
}

Type LaunchReport::describe() {
  using S = LaunchReport;
  return record<S>(
      "LaunchReport", "What a job's leader says of its launch.",
      {field("format", &S::format, "The version of this form."),
       field("launch", &S::launch, "The launch's number.").required().between(1, 1e6),
       field("sequence", &S::sequence, "Grows with each report of a launch.").required(),
       field("status", &S::status, "The job's status.").required(),
       field("outlook", &S::outlook, "How the launch is ending, if that is known."),
       field("leaderPort", &S::leader_port, "In a pod: where agents reach the leader."),
       field("rollCallTimedOut", &S::roll_call_timed_out,
             "In a pod: whether it ended because nodes did not answer."),
       field("settled", &S::settled, "In a pod: whether none of its ranks can still run.")});
}

MUSTER_RECORD(CancelRequest, format, force);

Value parse_versioned(std::string_view text) {
  Value document = parse_json(text);
  const Value* format = document.find("format");
  if (format != nullptr && parse_integer(format->text) > kFormat) {
    throw Error(
        ErrorKind::Conflict,
        formatted("its format is {}, and this muster reads up to {}", format->text, kFormat),
        "use the newer muster that wrote it");
  }
  return document;
}

void throw_damaged(const fs::path& path, const Error& cause) {
  throw Error(
      ErrorKind::System, formatted("cannot read {}: {}", path.string(), cause.what()),
      cause.fix().empty() ? "restore the file, or delete the job's directory" : cause.fix());
}

}  // namespace muster
