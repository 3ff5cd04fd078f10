#pragma once

#include <map>
#include <memory>

#include "controller/home/job_store.h"
#include "controller/home/profile.h"
#include "controller/service.h"

namespace muster {

// Acts on job directories, and keeps nothing of its own, so any number of controllers can share a
// home. Its methods may be called from several threads, and take exact ids.
class Controller {
 public:
  explicit Controller(fs::path home, const Profile& profile = {});

  [[nodiscard]] const JobStore& store() const { return store_; }
  // `allocation` is the one to run within, if any.
  [[nodiscard]] Backend& backend(const JobSpec& spec, const std::string& allocation = {}) const;

  [[nodiscard]] LaunchPlan plan(const TrainingJob& job, const std::string& id,
                                const std::string& controller_url) const;
  // What would keep the job from running, found before anything is started.
  [[nodiscard]] Problems check(const JobSpec& spec, const Environment& environment,
                               const std::string& allocation = {}) const;

  TrainingJob submit(const LoadedJob& loaded, const SubmitOptions& options);
  // A job shows a final phase only when its local processes are gone. Its secrets are masked.
  TrainingJob get(const std::string& id);
  // Returns before the job has ended. Cancelling a job that has is no error.
  TrainingJob cancel(const std::string& id, bool force);
  // Throws ErrorKind::Conflict unless the job has ended, or is damaged and shows no sign of life.
  void remove(const std::string& id);
  // Throws ErrorKind::Conflict if removing the job would delete checkpoints.
  void require_no_checkpoints(const std::string& id) const;
  // Throws ErrorKind::Conflict if a newer report came before.
  void receive(const std::string& id, const LaunchReport& report);

 private:
  void hand_over(const JobRecord& job, const SubmitOptions& options, Fd submitting);
  [[nodiscard]] bool shows_signs_of_life(const std::string& id) const;
  [[nodiscard]] JobRecord record_or_stand_in(const std::string& id) const;
  TrainingJob read(const std::string& id);
  JobStatus current_status(const JobDirectory& directory, const JobRecord& job);

  JobStore store_;
  std::map<std::string, std::unique_ptr<Backend>> backends_;  // by name
};

// Throws ErrorKind::Conflict if the job, or the sweep's trials, may have written to their snapshot.
void require_no_results_in_copy(const std::string& id, const JobDirectory& directory);

}  // namespace muster
