#pragma once

#include <string>

#include "store/job_directory.h"

namespace muster {

// $MUSTER_HOME, the profile's `home`, or else muster's folder under $XDG_STATE_HOME.
fs::path default_home();

// The job directories of one home, or with the noun "sweep" those of its sweeps.
class JobStore {
 public:
  explicit JobStore(fs::path home, const char* noun = "job")
      : home_(std::move(home)), noun_(noun), jobs_(home_ / (noun_ + "s")) {}

  [[nodiscard]] const fs::path& home() const { return home_; }
  [[nodiscard]] fs::path jobs() const { return jobs_; }
  [[nodiscard]] Strings ids() const;
  // These throw ErrorKind::NotFound for anything but a job's exact id.
  [[nodiscard]] JobDirectory directory(const std::string& id) const;
  [[nodiscard]] JobRecord record(const std::string& id) const;
  void remove(const std::string& id) const;
  // Deletes what processes that were killed had half made, or half deleted.
  void clear_drafts() const;

  // The id that `reference` stands for: an id, a name (its latest job), or the start of one id.
  [[nodiscard]] std::string resolve(const std::string& reference) const;

 private:
  [[nodiscard]] Error not_found(const std::string& reference) const;

  fs::path home_;
  std::string noun_;
  fs::path jobs_;
};

}  // namespace muster
