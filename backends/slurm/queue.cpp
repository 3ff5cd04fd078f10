#include "backends/slurm/queue.h"

#include <unistd.h>

#include <algorithm>

#include "backends/slurm/commands.h"

namespace muster {
namespace {

constexpr const char* kSnapshotFile = "slurm-queue.json";

}  // namespace

Type QueuedJob::describe() {
  using S = QueuedJob;
  return record<S>("QueuedJob", "",
                   {field("number", &S::number), field("state", &S::state),
                    field("reason", &S::reason), field("name", &S::name)});
}

Type QueueSnapshot::describe() {
  using S = QueueSnapshot;
  return record<S>("QueueSnapshot", "",
                   {field("format", &S::format), field("askedAt", &S::asked_at),
                    field("error", &S::error), field("jobs", &S::jobs)});
}

const QueuedJob* QueueSnapshot::find(const std::string& number, const std::string& name) const {
  const auto found = std::find_if(jobs.begin(), jobs.end(), [&](const QueuedJob& job) {
    return number.empty() ? job.name == name : job.number == number;
  });
  return found == jobs.end() ? nullptr : &*found;
}

std::vector<QueuedJob> parse_queue(std::string_view listing) {
  std::vector<QueuedJob> jobs;
  for (const auto& line : split(listing, '\n')) {
    const Words fields = split(line, '|');
    if (fields.size() >= 4 && parse_integer(fields[0])) {
      jobs.push_back({fields[0], fields[1], fields[2], fields[3]});
    }
  }
  return jobs;
}

Duration acceptable_age(Duration quiet, Duration interval) {
  return std::min(std::max<Duration>(quiet / 2, 2s), interval);
}

QueueSnapshot SlurmQueue::stored() const {
  try {
    return read_record<QueueSnapshot>(home_ / kSnapshotFile).value_or(QueueSnapshot{});
  } catch (const Error&) {
    return {};  // It is only a copy.
  }
}

QueueSnapshot SlurmQueue::look(Timestamp changed_at) {
  const auto will_do = [&](const QueueSnapshot& snapshot) {
    // A call that took long, as one to a dead controller does, counts from its end.
    const Timestamp answered = modified_at(home_ / kSnapshotFile).value_or(snapshot.asked_at);
    const Duration age =
        std::chrono::abs(wall_clock() - (snapshot.error.empty() ? snapshot.asked_at : answered));
    return age < acceptable_age(wall_clock() - changed_at, interval_);
  };
  if (QueueSnapshot snapshot = stored(); will_do(snapshot)) return snapshot;
  const Fd turn = try_lock(home_ / "slurm-queue.lock");
  QueueSnapshot snapshot = stored();
  return !turn || will_do(snapshot) ? snapshot : ask();
}

QueueSnapshot SlurmQueue::ask() {
  QueueSnapshot snapshot;
  snapshot.asked_at = wall_clock();
  try {
    snapshot.jobs = parse_queue(run_slurm(Words{"squeue", "--noheader", "--all", "--states=all",
                                                formatted("--user={}", getuid()),
                                                "--Format=JobID:|,State:|,Reason:|,Name:|"}));
  } catch (const Error& error) {
    snapshot.error = error.what();
  }
  try {
    write_record(home_ / kSnapshotFile, snapshot);
  } catch (const Error&) {
    // On a full disk, the answer is still good for this once.
  }
  return snapshot;
}

}  // namespace muster
