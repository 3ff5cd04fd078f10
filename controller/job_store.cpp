#include "controller/job_store.h"

#include "common/crypto.h"
#include "controller/profile.h"

namespace muster {
namespace {

Error no_such_job(const std::string& reference, const fs::path& home) {
  return {Fault::NotFound,
          formatted("there is no job {} in {}", Value(reference).describe(), home.string()),
          "`muster status` lists the jobs"};
}

}  // namespace

fs::path default_home() {
  if (const auto home = setting("MUSTER_HOME")) return fs::absolute(*home).lexically_normal();
  if (!site_profile().home.empty()) return site_profile().home;
  if (const auto state = setting("XDG_STATE_HOME")) return fs::absolute(*state) / "muster";
  if (const auto home = setting("HOME")) return fs::absolute(*home) / ".local/state/muster";
  throw Error(Fault::Usage, "there is nowhere to keep jobs, because HOME is not set",
              "set MUSTER_HOME to a folder");
}

Words JobStore::ids() const {
  Words names = list_directory(jobs());
  std::erase_if(names, [](const std::string& name) { return !is_job_id(name); });
  return names;
}

JobDirectory JobStore::directory(const std::string& id) const {
  if (!is_job_id(id) || !is_folder(jobs() / id)) throw no_such_job(id, home_);
  return JobDirectory(jobs() / id);
}

JobRecord JobStore::record(const std::string& id) const {
  const fs::path path = directory(id).record();
  auto job = read_record<JobRecord>(path);
  if (!job) throw_damaged(directory(id).record(), Error(Fault::System, "it is missing"));
  return std::move(*job);
}

void JobStore::remove(const std::string& id) const {
  // Renamed first, so that nobody reads half a job.
  const fs::path doomed = jobs() / (".deleted-" + random_name(10));
  fs::rename(directory(id).path(), doomed);
  std::error_code ignored;  // NFS keeps a file that is open somewhere.
  fs::remove_all(doomed, ignored);
}

std::string JobStore::resolve(const std::string& reference) const {
  if (is_job_id(reference) && is_folder(jobs() / reference)) return reference;
  const std::string stem = job_name_from(reference) + "-";
  std::optional<JobRecord> latest;
  Words started;
  for (const auto& id : ids()) {
    if (!reference.empty() && id.starts_with(reference)) started.push_back(id);
    if (!id.starts_with(stem)) continue;
    try {
      JobRecord job = record(id);
      const bool newer = !latest || job.submit_time > latest->submit_time;
      if (job.job.metadata.name == reference && newer) latest = std::move(job);
    } catch (const Error&) {
      // A damaged job hides no other of its name.
    }
  }
  if (latest) return latest->id;
  if (started.empty()) throw no_such_job(reference, home_);
  if (started.size() == 1) return started[0];
  throw Error(Fault::Conflict,
              formatted("`{}` starts the ids of {} jobs: {}", reference, started.size(),
                        shorten(join(started, ", "), 200)),
              "give more of the id");
}

}  // namespace muster
