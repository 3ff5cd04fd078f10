#include "controller/home/controller.h"

#include <algorithm>

#include <array>
#include <mutex>

#include "backends/staging/copies.h"
#include "backends/staging/earlier_copy.h"
#include "common/http/message.h"
#include "common/os/folder_sync.h"
#include "common/os/interfaces.h"
#include "common/os/links.h"
#include "common/os/network.h"
#include "common/sequences.h"
#include "controller/home/expiry.h"
#include "controller/home/reconciler.h"
#include "jobspec/plan/code_copy.h"
#include "jobspec/plan/masking.h"
#include "jobspec/plan/path_pattern.h"
#include "store/cancel_request.h"
#include "worker/leader/notification.h"

namespace muster {
namespace {

// From a leader's last word to its exit, during which it may wait for a controller to answer.
constexpr Duration kLongestShutdown = 3s;
constexpr const char* kToDeleteResults =
    "add --checkpoints (over REST, ?checkpoints=true) to delete them too";

std::optional<LaunchReport> newest_report(const JobDirectory& directory) {
  auto written = directory.newest_report();
  // It is only a copy of what the leader writes.
  auto received = read_if_valid<LaunchReport>(directory.received_report());
  return received && (!written || written->is_older_than(*received)) ? received : written;
}

void record_outcome(const JobDirectory& directory, const std::string& id, JobStatus status) {
  status.id = id;
  // The event comes before the ending shows, but not until there has been room for the ending.
  const fs::path draft = directory.path() / ".ending";
  write_record(draft, LaunchReport{.status = status}, Sync::Yes);
  try {
    append_event(directory.events(), Event::of_phase(status, wall_clock()));
  } catch (const Error&) {
    // The ending matters more than the note of it.
  }
  if (rename(draft.c_str(), directory.outcome().c_str()) != 0)
    throw system_error("write " + directory.outcome().string());
  sync_folder(directory.path());
}

void notify_for_lost_leader(const JobDirectory& directory, const JobRecord& record,
                            JobStatus status) {
  const auto& notify = record.job.spec.notify;
  const auto event = notify ? event_of_ending(*notify, status) : std::nullopt;
  const auto has_notified = [&](int it) { return path_exists(directory.launch(it).notified()); };
  if (!event || std::ranges::any_of(directory.launches(), has_notified)) return;
  status.id = record.id;
  status.dir = directory.path();
  Notification notification{*event, record.job, status.verdict, directory.events()};
  notification.job.status = std::move(status);
  start_sending(notification, agent_program(), true);
}

void await_last_exit(const JobDirectory& directory, const LaunchReport& report) {
  const Timestamp deadline = report.status.completion_time.value_or(Timestamp()) + kLongestShutdown;
  const Pacer pacer(50ms);
  for (const Instant limit = now() + kLongestShutdown;
       wall_clock() < deadline && now() < limit &&
       is_locked(directory.launch(report.launch).alive());) {
    sleep_for(pacer.pause());
  }
}

}  // namespace

Controller::Controller(fs::path home, const Profile& profile) : store_(std::move(home)) {
  for (const BackendKind kind : registered_backends())
    backends_[name_of(kind)] = make_backend(kind, {store_.home(), profile.sections});
}

Backend& Controller::backend(const JobSpec& spec, const std::string& allocation) const {
  Backend& chosen = *backends_.at(name_of(spec.backend));
  Allocations* allocations = allocation.empty() ? nullptr : chosen.allocations();
  return allocations != nullptr ? allocations->steps() : chosen;
}

// For a job whose record is damaged, its handle may still tell whose it is.
JobRecord Controller::record_or_stand_in(const std::string& id) const {
  try {
    return store_.record(id);
  } catch (const Error&) {
    JobRecord job{.id = id, .host = host_name()};
    const auto handle = read_record<JobHandle>(store_.directory(id).handle());
    for (const BackendKind kind : registered_backends()) {
      if (handle && backends_.at(name_of(kind))->recognises(*handle)) job.job.spec.backend = kind;
    }
    return job;
  }
}

LaunchPlan Controller::plan(const TrainingJob& job, const std::string& id,
                            const std::string& controller_url) const {
  const Capabilities& backend = job.spec.backend.capabilities();
  // On another machine, loopback is not this one.
  const bool reachable = controller_url.empty() || backend.runs_here ||
                         !is_loopback(Url::parse(controller_url).endpoint.host);
  LaunchPlan plan{.id = id,
                  .dir = store_.jobs() / id,
                  .controller = reachable ? controller_url : "",
                  .job = job};
  if (backend.ships_files) {
    plan.controller.clear();  // Its reports are fetched, and its paths are the host's to give.
  } else {
    plan.job.spec = relocated(job.spec, plan.dir);
    // A container resolves its own.
    if (backend.shares_files) plan.job.spec.checkpoint_dir = checkpoint_dir_for(job.spec, id);
  }
  return plan;
}

Problems Controller::check(const JobSpec& spec, const Environment& environment,
                           const std::string& allocation) const {
  Problems problems = backend(spec, allocation).check(spec, environment);
  append(problems, missing_variables(spec, environment));
  append(problems, masks_in(spec));
  append(problems, check_copies(spec));
  return problems;
}

TrainingJob Controller::submit(const LoadedJob& loaded, const SubmitOptions& options) {
  const JobSpec& spec = loaded.job.spec;
  const auto around = spec.backend.allocation_in(options.environment);
  const std::string allocation = around && options.foreground ? around->id : "";
  loaded.refuse_if(check(spec, options.environment, allocation));
  backend(spec, allocation).reach(spec);

  JobRecord job{.id = {},
                .submit_time = wall_clock(),
                .host = host_name(),
                .idempotency_key = options.idempotency_key,
                .request_digest = options.request_digest,
                .job = loaded.job,
                .allocation = allocation};
  try {
    store_.clear_drafts();
    Fd submitting;
    while (!submitting) {
      job.id = options.id.empty() ? new_job_id(job.job.metadata.name) : options.id;
      submitting = JobDirectory(store_.jobs() / job.id).create(job);
      if (!submitting && !options.id.empty())
        throw Error(ErrorKind::Unavailable, job.id + " has just been submitted", "try again");
    }
    hand_over(job, options, std::move(submitting));
  } catch (const Error& error) {
    if (error.error_number() != ENOSPC && error.error_number() != EDQUOT) throw;
    throw Error(ErrorKind::Unavailable,
                formatted("the job was not submitted, because the disk under {} is full ({})",
                          store_.home().string(), error.what()),
                "delete old jobs from its `jobs` folder, or set MUSTER_HOME to a folder with room");
  }
  return get(job.id);
}

void Controller::hand_over(const JobRecord& job, const SubmitOptions& options, Fd submitting) {
  const JobDirectory directory = store_.directory(job.id);
  const JobSpec& spec = job.job.spec;
  Backend& chosen = backend(spec, job.allocation);
  JobHandle handle;
  try {
    prepare_cancel_requests(directory);
    if (spec.ttl_seconds_after_finished) note_expiring(store_, job.id);
    const LaunchPlan launch_plan = plan(job.job, job.id, options.controller_url);
    if (!spec.backend.capabilities().ships_files)
      make_copies(spec, launch_plan, options.snapshot_of);
    replace_file(directory.submitted(), chosen.render(launch_plan));
    handle = chosen.submit({directory, spec, options.environment, options.foreground,
                            submitting.get(), options.slot, options.is_unwanted, &launch_plan});
  } catch (const std::exception& error) {
    if (kind_of(error) == ErrorKind::Unavailable) {
      // Should it start after all, its leader finds it ended, and the user's next try runs alone.
      JobStatus status;
      status.end(Outcome::failure({.reason = Reason::LaunchFailed,
                                   .message = sentence(error.what()),
                                   .hint = "Submit it again."}),
                 wall_clock());
      record_outcome(directory, job.id, status);
      // A leader that has shown itself may have looked for an ending already.
      if (!directory.launches().empty()) request_cancel(directory, true);
    } else {
      submitting.close();
      store_.remove(job.id);
    }
    throw;
  }
  try {
    write_record(directory.handle(), handle, Sync::Yes);
    // A request that came before the backend had the job has not reached it.
    if (path_exists(directory.cancel_request())) chosen.cancel(directory, job);
  } catch (const Error&) {
    // The job has started, and whoever is told otherwise would start it again. Backends find a job
    // that has no handle, and leaders a request to stop.
  }
}

JobStatus Controller::current_status(const JobDirectory& directory, const JobRecord& job) {
  if (auto outcome = read_record<LaunchReport>(directory.outcome()))
    return std::move(outcome->status);
  if (auto report = newest_report(directory); report && is_final(report->status.phase)) {
    await_last_exit(directory, *report);
    return std::move(report->status);
  }
  JobFacts facts;
  const bool busy = is_locked(directory.submitting());
  facts.handed_over = path_exists(directory.handle());
  facts.observation = busy && !facts.handed_over
                          ? Observation{Observation::State::Active}
                          : backend(job.job.spec, job.allocation).observe(directory, job);
  facts.report = newest_report(directory);
  facts.cancel_requested = path_exists(directory.cancel_request());
  Reconciled result = reconcile(facts, wall_clock());
  if (facts.report && is_final(facts.report->status.phase))
    await_last_exit(directory, *facts.report);
  if (!result.record_outcome) return std::move(result.status);

  try {
    // Of several controllers that see the same ending, one records it.
    const Fd turn = try_lock(directory.submitting());
    if (auto outcome = read_record<LaunchReport>(directory.outcome()))
      return std::move(outcome->status);
    if (!turn) return std::move(result.status);
    record_outcome(directory, job.id, result.status);
    notify_for_lost_leader(directory, job, result.status);
  } catch (const Error&) {
    // A full disk does not keep a job from being looked at. A later look will record it.
  }
  return std::move(result.status);
}

TrainingJob Controller::get(const std::string& id) {
  try {
    TrainingJob job = masked(read(id));
    (void)store_.directory(id);  // A job that is deleted meanwhile has only seemed to be lost,
    return job;
  } catch (const Error&) {
    (void)store_.directory(id);  // or damaged.
    throw;
  }
}

TrainingJob Controller::read(const std::string& id) {
  JobRecord job = store_.record(id);
  const JobDirectory directory = store_.directory(id);
  JobStatus status = current_status(directory, job);
  status.id = id;
  if (job.job.spec.backend.capabilities().ships_files) status.remote_dir = status.dir;
  status.dir = directory.path();
  status.submit_time = job.submit_time;
  status.update_time_spent(wall_clock());
  status.scheduler_id = read_record<JobHandle>(directory.handle()).value_or(JobHandle{}).handle;
  job.job.status = std::move(status);
  return std::move(job.job);
}

TrainingJob Controller::cancel(const std::string& id, bool force) {
  const JobDirectory directory = store_.directory(id);
  try {
    if (TrainingJob job = get(id); is_final(job.status->phase)) return job;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::System) throw;
    // Its files are damaged, but its leader may be well, and will see the request.
  }
  request_cancel(directory, force);
  try {
    const JobRecord job = record_or_stand_in(id);
    backend(job.job.spec, job.allocation).cancel(directory, job);
    return get(id);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::System) throw;
    throw Error(ErrorKind::System, formatted("{} has been asked to stop, but {}", id, error.what()),
                error.fix());
  }
}

bool Controller::shows_signs_of_life(const std::string& id) const {
  const JobDirectory directory = store_.directory(id);
  if (is_locked(directory.submitting()) || is_locked(directory.launch(1).alive()) ||
      is_recent(last_heartbeat(directory)))
    return true;
  try {
    const JobRecord job = record_or_stand_in(id);
    return backend(job.job.spec, job.allocation).observe(directory, job).state !=
           Observation::State::Gone;
  } catch (const Error&) {
    return false;
  }
}

void require_no_results_in_copy(const std::string& id, const JobDirectory& directory) {
  if (!copy_has_results(directory.path())) return;
  throw Error(ErrorKind::Conflict,
              formatted("{} may have saved files in {}", id, copy_in(directory.path()).string()),
              formatted("copy what you need, and {}", kToDeleteResults));
}

void Controller::require_no_checkpoints(const std::string& id) const {
  const JobDirectory directory = store_.directory(id);
  // Where files are shipped, they are in the job's directory on the host, which goes too.
  if (path_exists(directory.mirror_lock())) {
    const JobRecord job = record_or_stand_in(id);
    RemoteFiles* files = backend(job.job.spec).remote_files();
    if (files == nullptr || files->has_results(job)) {
      throw Error(ErrorKind::Conflict, formatted("{} may have checkpoints on its host", id),
                  formatted("fetch them with `muster pull {}`, and {}", id, kToDeleteResults));
    }
  }
  require_no_results_in_copy(id, directory);
  const fs::path own = directory.checkpoint_dir({});
  // Only the link to a `checkpointDir` elsewhere would go.
  const bool is_here = is_within(final_target(own), final_target(directory.path()));
  const auto refuse = [&](const char* what, const fs::path& folder) {
    throw Error(ErrorKind::Conflict, formatted("{} has {} in {}", id, what, folder.string()),
                formatted("copy what you need, and {}", kToDeleteResults));
  };
  if (is_here && !list_directory(own).empty()) refuse("checkpoints", own);
  // As after `muster pull --to` this directory, or a folder in it.
  Strings folders = list_directory(directory.path());
  folders.emplace_back();
  for (const auto& name : folders) {
    std::error_code no_folder;
    if (fs::exists(directory.path() / name / ".muster-pulled", no_folder))
      refuse("fetched results", directory.path() / name);
  }
}

void Controller::remove(const std::string& id) {
  std::string state;
  try {
    if (const Phase phase = get(id).status->phase; !is_final(phase)) state = name_of(phase);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::System) throw;
    if (shows_signs_of_life(id)) state = "damaged, and has not ended";
  }
  if (!state.empty()) {
    throw Error(ErrorKind::Conflict, formatted("{} is {}", id, state),
                "cancel it, and wait for it to end");
  }
  if (path_exists(store_.directory(id).mirror_lock())) {
    const JobRecord job = record_or_stand_in(id);
    if (RemoteFiles* files = backend(job.job.spec).remote_files()) files->remove(job, false);
  }
  store_.remove(id);
}

void Controller::receive(const std::string& id, const LaunchReport& report) {
  const JobDirectory directory = store_.directory(id);
  if (report.status.id != id) {
    throw Error(ErrorKind::Usage,
                formatted("the report is of {}", Value(report.status.id).describe()));
  }
  static std::array<std::mutex, 16> one_at_a_time;
  const std::lock_guard lock(one_at_a_time[std::hash<std::string>()(id) % one_at_a_time.size()]);
  if (const auto known = newest_report(directory); known && report.is_older_than(*known)) {
    throw Error(ErrorKind::Conflict,
                formatted("report {} of launch {} is newer", known->sequence, known->launch));
  }
  write_record(directory.received_report(), report, Sync::Yes);
}

}  // namespace muster
