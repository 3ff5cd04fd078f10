#include "controller/home/job_store.h"

#include "common/crypto.h"
#include "common/os/folder_sync.h"
#include "controller/home/profile.h"

namespace muster {
namespace {

// No write of one small file takes this long.
constexpr Duration kAbandonedAfter = 10min;

// Renamed first, so that nobody reads half a job.
std::error_code discard(const fs::path& folder) {
  const fs::path doomed = folder.parent_path() / (".deleted-" + random_name(10));
  std::error_code error, ignored;  // NFS keeps a file that is open somewhere.
  fs::rename(folder, doomed, error);
  if (error) return error;
  sync_folder(folder.parent_path());
  fs::remove_all(doomed, ignored);
  return {};
}

}  // namespace

fs::path default_home() {
  if (const auto home = setting("MUSTER_HOME")) return fs::absolute(*home).lexically_normal();
  if (!site_profile().home.empty()) return site_profile().home;
  if (const auto state = setting("XDG_STATE_HOME")) return fs::absolute(*state) / "muster";
  if (const auto home = setting("HOME")) return fs::absolute(*home) / ".local/state/muster";
  throw Error(ErrorKind::Usage, "there is nowhere to keep jobs, because HOME is not set",
              "set MUSTER_HOME to a folder");
}

Error JobStore::not_found(const std::string& reference) const {
  return {ErrorKind::NotFound,
          formatted("there is no {} {} in {}", noun_, Value(reference).describe(), home_.string()),
          formatted("`muster status` lists the {}s", noun_)};
}

Strings JobStore::ids() const {
  Strings names = list_directory(jobs());
  std::erase_if(names, [](const std::string& name) { return !is_job_id(name); });
  return names;
}

JobDirectory JobStore::directory(const std::string& id) const {
  if (!is_job_id(id) || !is_folder(jobs() / id)) throw not_found(id);
  return JobDirectory(jobs() / id);
}

JobRecord JobStore::record(const std::string& id) const {
  const fs::path path = directory(id).record();
  auto job = read_record<JobRecord>(path);
  if (!job) throw_damaged(directory(id).record(), Error(ErrorKind::System, "it is missing"));
  return std::move(*job);
}

void JobStore::remove(const std::string& id) const {
  const std::error_code error = discard(directory(id).path());
  if (!error) return;
  throw Error(ErrorKind::System,
              formatted("cannot delete {}: {}", directory(id).path().string(), error.message()));
}

void JobStore::clear_drafts() const {
  std::error_code ignored;
  for (const auto& name : list_directory(jobs())) {
    if (name.starts_with(".deleted-")) fs::remove_all(jobs() / name, ignored);
    if (name.starts_with(".new-") && !is_locked(JobDirectory(jobs() / name).submitting()))
      discard(jobs() / name);
  }
  for (const auto& name : list_directory(home_)) {
    const auto written = name.starts_with(".draft-") ? modified_at(home_ / name) : std::nullopt;
    if (written && wall_clock() - *written > kAbandonedAfter) fs::remove(home_ / name, ignored);
  }
}

std::string JobStore::resolve(const std::string& reference) const {
  if (is_job_id(reference) && is_folder(jobs() / reference)) return reference;
  const std::string stem = job_name_from(reference) + "-";
  std::optional<JobRecord> latest;
  Strings started;
  for (const auto& id : ids()) {
    if (!reference.empty() && id.starts_with(reference)) started.push_back(id);
    if (!id.starts_with(stem)) continue;
    try {
      JobRecord job = record(id);
      job.id = id;  // A copy of a directory holds the id of the original.
      const bool newer = !latest || job.submit_time > latest->submit_time;
      if (job.job.metadata.name == reference && newer) latest = std::move(job);
    } catch (const Error&) {
      // A damaged job hides no other of its name.
    }
  }
  if (latest) return latest->id;
  if (started.empty()) throw not_found(reference);
  if (started.size() == 1) return started[0];
  throw Error(ErrorKind::Conflict,
              formatted("`{}` starts the ids of {} {}s: {}", reference, started.size(), noun_,
                        shorten(join(started, ", "), 200)),
              "give more of the id");
}

}  // namespace muster
