#include "controller/sweeps/sweeps.h"

#include <algorithm>

#include "common/os/network.h"
#include "common/os/process.h"
#include "controller/home/keyed_submission.h"
#include "controller/sweeps/submitter_environment.h"
#include "controller/sweeps/sweep_driver.h"
#include "jobspec/plan/masking.h"
#include "jobspec/plan/search_space.h"
#include "jobspec/validate/validation.h"
#include "store/cancel_request.h"
#include "store/detached_start.h"

namespace muster {
namespace {

using State = Observation::State;

constexpr Duration kLongestFarewell = 3s;
constexpr Duration kLongestTending = 30s;

// The allocation that its trials would share and that its submitter waits in; empty if there is
// none.
std::string present_allocation(const SweepSpec& spec, const SubmitOptions& options) {
  const auto around = spec.job.backend.allocation_in(options.environment);
  return spec.shares_an_allocation() && options.foreground && around ? around->id : "";
}

bool needs_new_allocation(const SweepSpec& spec, const SubmitOptions& options) {
  return spec.shares_an_allocation() && present_allocation(spec, options).empty();
}

SweepReport stored_report(const JobDirectory& directory) {
  return read_record<SweepReport>(sweep_report_in(directory)).value_or(SweepReport{});
}

void await_last_exit(const JobDirectory& directory) {
  const Pacer pacer(50ms);
  for (const Instant limit = now() + kLongestFarewell;
       now() < limit && is_locked(directory.launch(1).alive());)
    sleep_for(pacer.pause());
}

}  // namespace

std::string Sweeps::script_for(const Sweep& sweep, const std::string& id) const {
  return controller_.backend(sweep.spec.job)
      .allocations()
      ->render_sweep(sweep.spec, id, {own_program_path(), "drive", store_.jobs() / id});
}

std::string Sweeps::render(Sweep sweep, const std::string& id) const {
  if (sweep.spec.shares_an_allocation()) {
    controller_.backend(sweep.spec.job).allocations()->choose_size(sweep.spec);
    return script_for(sweep, id);
  }
  const TrainingJob job = job_of_trial(sweep, id, {.id = trial_id(id, 1, 1)});
  return controller_.backend(job.spec).render(controller_.plan(job, job.metadata.name, ""));
}

Sweep Sweeps::submit(const LoadedSweep& loaded, const SubmitOptions& options) {
  Sweep sweep = loaded.sweep;
  const JobSpec first = first_job_of(sweep).spec;
  loaded.refuse_if(within_job(
      controller_.check(first, options.environment, present_allocation(sweep.spec, options))));
  Backend& backend = controller_.backend(first);
  backend.reach(first);
  if (needs_new_allocation(sweep.spec, options)) backend.allocations()->choose_size(sweep.spec);

  JobRecord record{.id = {},
                   .submit_time = wall_clock(),
                   .host = host_name(),
                   .idempotency_key = options.idempotency_key,
                   .request_digest = options.request_digest,
                   .job = {}};
  put_sweep(sweep, record);
  store_.clear_drafts();
  Fd starting;
  while (!starting) {
    record.id = new_job_id(sweep.metadata.name);
    starting = JobDirectory(store_.jobs() / record.id).create(record);
  }
  const JobDirectory directory = store_.directory(record.id);
  try {
    prepare_cancel_requests(directory);
    store_environment(directory, sweep.spec.job, options.environment);
    freeze_files(sweep.spec.job, directory, options.snapshot_of);
    // It shows that the copies are whole.
    SweepReport report;
    report.status.id = record.id;
    write_record(sweep_report_in(directory), report, Sync::Yes);
    start_driver(record, options, starting);
  } catch (const std::exception&) {
    starting.close();
    store_.remove(record.id);  // A batch job that starts even so finds nothing to drive.
    throw;
  }
  starting.close();
  return get(record.id);
}

Sweep Sweeps::submit_once(const LoadedSweep& loaded, const SubmitOptions& options) {
  for (const auto& id : store_.ids()) {
    JobRecord earlier;
    try {
      earlier = store_.record(id);
    } catch (const Error&) {
      continue;  // A damaged sweep harms no other.
    }
    if (earlier.idempotency_key != options.idempotency_key) continue;
    if (earlier.request_digest != options.request_digest) throw KeyIsTaken(id);
    return resume(id, options);
  }
  return submit(loaded, options);
}

void Sweeps::start_driver(const JobRecord& record, const SubmitOptions& options,
                          const Fd& starting) {
  const JobDirectory directory = store_.directory(record.id);
  const Sweep sweep = sweep_in(record);
  if (needs_new_allocation(sweep.spec, options)) {
    replace_file(directory.submitted(), script_for(sweep, record.id));
    fs::remove(directory.handle());
    const JobHandle handle =
        controller_.backend(sweep.spec.job)
            .submit({directory, sweep.spec.job, options.environment, std::nullopt, starting.get()});
    try {
      write_record(directory.handle(), handle, Sync::Yes);
    } catch (const Error&) {
      // It is found by its name.
    }
    return;
  }
  write_record(directory.handle(), JobHandle{}, Sync::Yes);
  Spawn driver{.command = {own_program_path(), "drive", directory.path()},
               .environment = with_absolute_lease_folder(options.environment)};
  if (options.foreground) {
    driver.command.insert(driver.command.end(),
                          {"--lifeline", std::to_string(options.foreground->lifeline)});
    driver.inherit.push_back(options.foreground->lifeline);
  }
  start_launch_here(directory.launch(1), std::move(driver), !options.foreground);
}

Observation Sweeps::observe(const JobDirectory& directory, const JobRecord& record) {
  const auto handle = read_record<JobHandle>(directory.handle());
  if (handle ? !handle->handle.empty() : path_exists(directory.submitted()))
    return controller_.backend(record.job.spec).observe(directory, record);
  if (is_locked(directory.launch(1).alive())) return {State::Active};
  // Not every shared file system shows one machine's locks to another.
  const std::string host = stored_report(directory).host;
  return {!host.empty() && host != host_name() && is_recent(last_heartbeat(directory))
              ? State::Active
              : State::Gone};
}

SweepStatus Sweeps::current_status(const JobDirectory& directory, const JobRecord& record) {
  SweepStatus status = stored_report(directory).status;
  if (is_final(status.phase)) {
    await_last_exit(directory);
    return status;
  }
  Observation seen =
      is_locked(directory.submitting()) ? Observation{State::Unknown} : observe(directory, record);
  if (const Fd turn = seen.state == State::Gone ? try_lock(directory.submitting()) : Fd()) {
    // Again, since it may have been resumed meanwhile.
    seen = observe(directory, record);
    if (seen.state != State::Gone) return stored_report(directory).status;
    const bool is_whole = path_exists(sweep_report_in(directory));
    SweepDriver driver(controller_, directory, record);
    const auto cause = seen.outcome ? seen.outcome->verdict : std::nullopt;
    if (is_final(driver.status().phase)) return driver.status();
    if (seen.outcome && seen.outcome->phase == Phase::Cancelled) request_cancel(directory, false);
    if (!is_whole) {
      driver.fail(
          {.reason = Reason::LaunchFailed,
           .message = "muster was killed while it submitted the sweep, which never started.",
           .hint = "Submit it again."});
    } else if (cause && cause->reason == Reason::LaunchFailed &&
               !path_exists(directory.cancel_request())) {
      driver.fail(*cause);
    } else {
      driver.tend(formatted("{} `muster resume {}` goes on.",
                            cause ? cause->message : "Its driver has gone.", record.id));
    }
    return driver.status();
  }
  if (seen.state == State::Queued || seen.state == State::Suspended) {
    status.enter(Phase::Pending, seen.message, wall_clock());
  } else if (seen.state == State::Active && status.phase != Phase::Running) {
    status.enter(Phase::Pending, "Waiting for its driver to start.", wall_clock());
  } else if (seen.state == State::Unknown) {
    status.message = trim(status.message + " " + seen.message);
  }
  return status;
}

Sweep Sweeps::get(const std::string& id) {
  JobRecord record = store_.record(id);
  record.id = id;
  const JobDirectory directory = store_.directory(id);
  Sweep sweep = sweep_in(record);
  SweepStatus& status = sweep.status.emplace(current_status(directory, record));
  status.id = id;
  status.dir = directory.path();
  status.submit_time = record.submit_time;
  status.scheduler_id = read_record<JobHandle>(directory.handle()).value_or(JobHandle{}).handle;
  return masked(std::move(sweep));
}

Sweep Sweeps::cancel(const std::string& id, bool force) {
  const JobDirectory directory = store_.directory(id);
  if (Sweep sweep = get(id); is_final(sweep.status->phase)) return sweep;
  request_cancel(directory, force);
  // A driver that runs sees the request, and gives its trials their grace period.
  const auto handle = read_record<JobHandle>(directory.handle());
  if (handle && !handle->handle.empty() && !is_recent(last_heartbeat(directory))) {
    const JobRecord record = store_.record(id);
    controller_.backend(record.job.spec).cancel(directory, record);
  }
  return get(id);
}

Sweep Sweeps::resume(const std::string& id, const SubmitOptions& options) {
  if (Sweep sweep = get(id); is_final(sweep.status->phase)) return sweep;
  const JobDirectory directory = store_.directory(id);
  JobRecord record = store_.record(id);
  record.id = id;
  Fd starting;
  for (const Instant deadline = now() + kLongestTending;
       !(starting = try_lock(directory.submitting())); sleep_for(10ms)) {
    if (now() >= deadline)
      throw Error(ErrorKind::Unavailable, id + " is being started by another muster", "try again");
  }
  if (observe(directory, record).state == State::Gone &&
      !is_final(stored_report(directory).status.phase) &&
      !path_exists(directory.cancel_request())) {
    if (const Problems missing = missing_variables(record.job.spec, options.environment);
        !missing.empty()) {
      throw Error(
          ErrorKind::Usage,
          formatted("{} cannot be resumed: {}, and is in its `passEnv`", id, missing[0].what),
          "export it, and run `muster resume` on the machine that has the sweep");
    }
    start_driver(
        record,
        {.environment = restore_environment(directory, record.job.spec, options.environment),
         .foreground = options.foreground},
        starting);
  }
  starting.close();
  return get(id);
}

void Sweeps::remove(const std::string& id, bool with_checkpoints) {
  const Sweep sweep = get(id);
  require_ended(sweep);
  Strings jobs;
  for (const Trial& trial : sweep.status->trials) {
    for (int tries = 1; tries <= trial.tries; ++tries) {
      const std::string job = trial_id(id, trial.number, tries);
      if (is_folder(controller_.store().jobs() / job)) jobs.push_back(job);
    }
  }
  for (const auto& job : with_checkpoints ? Strings{} : jobs)
    controller_.require_no_checkpoints(job);
  // Its trials run in its copy.
  if (!with_checkpoints) require_no_results_in_copy(id, store_.directory(id));
  for (const auto& job : jobs) controller_.remove(job);
  store_.remove(id);
}

}  // namespace muster
