#include "cli/watch_target.h"

namespace muster {

bool WatchTarget::wait_for_end(Instant deadline) {
  while (!is_final(phase())) {
    if (now() >= deadline) return false;
    sleep_for(pause());
    refresh();
  }
  return true;
}

std::optional<Sweep> sweep_meant(JobService& service, const std::string& reference) {
  std::optional<Sweep> sweep;
  try {
    sweep = service.get_sweep(reference);
  } catch (const Error& error) {
    // An older server or cluster has none, and a role may be for jobs alone.
    if (error.kind() == ErrorKind::Unavailable || error.kind() == ErrorKind::System) throw;
    return std::nullopt;
  }
  if (sweep->status->id == reference) return sweep;
  try {
    const TrainingJob job = service.get(reference);
    if (job.status->id == reference) return std::nullopt;
    if (lookup(job.metadata.labels, kSweepLabel) == sweep->status->id) return sweep;
    const bool is_named = sweep->metadata.name == reference;
    if (is_named != (job.metadata.name == reference)) return is_named ? sweep : std::nullopt;
    return sweep->status->submit_time >= job.status->submit_time ? sweep : std::nullopt;
  } catch (const Error&) {
    return sweep;
  }
}

std::unique_ptr<WatchTarget> start(JobService& service, const Loaded& loaded,
                                   const std::optional<Foreground>& foreground,
                                   const std::string& report_to) {
  if (const auto* job = std::get_if<LoadedJob>(&loaded))
    return follow(service, service.submit(*job, foreground, report_to));
  return follow(service, service.submit_sweep(std::get<LoadedSweep>(loaded), foreground));
}

std::unique_ptr<WatchTarget> find_watch_target(JobService& service, const std::string& reference) {
  if (auto sweep = sweep_meant(service, reference)) return follow(service, std::move(*sweep));
  return follow(service, service.get(reference));
}

}  // namespace muster
