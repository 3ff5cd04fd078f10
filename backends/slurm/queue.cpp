#include "backends/slurm/queue.h"

#include <unistd.h>

#include <algorithm>

#include "backends/slurm/commands.h"
#include "backends/slurm/options.h"
#include "common/crypto.h"
#include "common/os/network.h"

namespace muster {
namespace {

constexpr Duration kPauseAfterSilence = 10s;
constexpr std::string_view kClusterHeading = "CLUSTER: ";

// Stands for all that decides which cluster Slurm's commands reach.
std::string client_fingerprint() {
  std::string facts = host_name() + setting("SLURM_CONF_SERVER").value_or("");
  for (const std::string& folder : split(setting("PATH").value_or(""), ':')) {
    if (path_exists(fs::path(folder) / "squeue")) facts += "\n" + folder;
  }
  for (const std::string& path :
       {setting("SLURM_CONF").value_or("/etc/slurm/slurm.conf"), std::string("/etc/machine-id")}) {
    facts += "\n" + path + read_or_empty(path);
  }
  return sha256(facts).substr(0, 16);
}

std::string ask_for_cluster(const fs::path& note) {
  std::string cluster;
  try {
    cluster = read_file(note).value_or("");
    if (!cluster.empty()) return cluster;
    cluster = parse_cluster(run_slurm(Strings{"scontrol", "show", "config"}));
    make_directories(note.parent_path());
    replace_file(note, cluster);
  } catch (const Error&) {
    // It is asked again.
  }
  return cluster;
}

}  // namespace

MUSTER_RECORD(QueuedJob, number, state, reason, name, folder, cluster);
MUSTER_RECORD(QueueSnapshot, format, asked_at, error, jobs);

const QueuedJob* QueueSnapshot::find(const std::string& number, const std::string& name) const {
  const auto found = std::find_if(jobs.begin(), jobs.end(), [&](const QueuedJob& job) {
    return number.empty() ? job.name == name : job.number == number;
  });
  return found == jobs.end() ? nullptr : &*found;
}

std::vector<QueuedJob> parse_queue(std::string_view listing) {
  std::vector<QueuedJob> jobs;
  std::string cluster;
  for (const auto& line : split(listing, '\n')) {
    if (line.starts_with(kClusterHeading)) cluster = trim(line.substr(kClusterHeading.size()));
    const Strings fields = split(line, '|');
    if (fields.size() >= 4 && parse_integer(fields[0])) {
      const std::string_view path = std::string_view(line).substr(0, line.rfind('|'));
      jobs.push_back({fields[0], fields[1], fields[2], fields[3],
                      fields.size() > 5 ? fs::path(path).filename() : "", cluster});
    }
  }
  return jobs;
}

std::string parse_cluster(std::string_view config) {
  std::string name, controller;
  for (const auto& line : split(config, '\n')) {
    const Strings sides = split(line, '=');
    if (sides.size() != 2) continue;
    if (trim(sides[0]) == "ClusterName") name = trim(sides[1]);
    if (trim(sides[0]) == "SlurmctldHost[0]") controller = trim(split(sides[1] + "(", '(')[0]);
  }
  return name.empty() || controller.empty() ? name : name + "@" + controller;
}

Duration acceptable_age(Duration quiet, Duration interval) {
  return std::min(std::max<Duration>(quiet / 2, 2s), interval);
}

std::string SlurmQueue::cluster() {
  const std::lock_guard lock(mutex_);
  if (cluster_.empty() &&
      (!asked_in_vain_at_ || now() >= *asked_in_vain_at_ + kPauseAfterSilence)) {
    cluster_ = ask_for_cluster(home_ / "slurm-clusters" / client_fingerprint());
    asked_in_vain_at_ = now();
  }
  return cluster_;
}

fs::path SlurmQueue::file(const char* extension) {
  const std::string whose =
      clusters_.empty() ? cluster() : clusters_ + " from " + client_fingerprint();
  return home_ / formatted("slurm-queue-{}.{}", sha256(whose).substr(0, 8), extension);
}

QueueSnapshot SlurmQueue::stored() {
  return read_if_valid<QueueSnapshot>(file("json")).value_or(QueueSnapshot{});
}

QueueSnapshot SlurmQueue::look(Timestamp changed_at) {
  const auto will_do = [&](const QueueSnapshot& snapshot) {
    // A call that took long, as one to a dead controller does, counts from its end.
    const Timestamp answered = modified_at(file("json")).value_or(snapshot.asked_at);
    const Duration age =
        std::chrono::abs(wall_clock() - (snapshot.error.empty() ? snapshot.asked_at : answered));
    return age < acceptable_age(wall_clock() - changed_at, interval_);
  };
  if (QueueSnapshot snapshot = stored(); will_do(snapshot)) return snapshot;
  const Fd turn = try_lock(file("lock"));
  QueueSnapshot snapshot = stored();
  return !turn || will_do(snapshot) ? snapshot : ask();
}

QueueSnapshot SlurmQueue::ask() {
  QueueSnapshot snapshot;
  snapshot.asked_at = wall_clock();
  Strings command{"squeue", "--all", "--states=all", formatted("--user={}", getuid()),
                  "--Format=JobID:|,State:|,Reason:|,Name:|,WorkDir:|"};
  // The headings say which cluster has which jobs.
  if (clusters_.empty()) command.insert(command.begin() + 1, "--noheader");
  try {
    snapshot.jobs = parse_queue(run_slurm(on_clusters(command, clusters_)));
  } catch (const Error& error) {
    snapshot.error = error.what();
  }
  try {
    write_record(file("json"), snapshot);
  } catch (const Error&) {
    // On a full disk, the answer is still good for this once.
  }
  return snapshot;
}

}  // namespace muster
