#include "controller/sweeps/sweep_driver.h"

#include <algorithm>

#include <csignal>

#include "common/command_line.h"
#include "common/os/network.h"
#include "common/os/process.h"
#include "common/os/signals.h"
#include "jobspec/plan/code_copy.h"
#include "jobspec/plan/path_pattern.h"
#include "jobspec/plan/search_space.h"
#include "jobspec/validate/validation.h"
#include "store/cancel_request.h"
#include "store/checkpoint_files.h"
#include "store/sealing.h"

namespace muster {
namespace {

constexpr Duration kPauseAfterOutage = 5s;
// A file system may falter for this long before a trial that cannot be read is given up.
constexpr Duration kLongestUnreadable = 60s;

void complain(const std::exception& error) { print_error("muster: " + explain(error) + "\n"); }

std::optional<CancelRequest> cancel_request_in(const JobDirectory& directory) {
  list_directory(directory.path());  // Or NFS would remember for a minute that it is not there.
  return read_if_valid<CancelRequest>(directory.cancel_request());
}

}  // namespace

SweepDriver::SweepDriver(Controller& controller, JobDirectory directory, const JobRecord& record)
    : controller_(controller), directory_(std::move(directory)), sweep_(sweep_in(record)) {
  sweep_.spec.job = on_frozen_files(sweep_.spec.job, directory_);
  if (auto report = read_record<SweepReport>(sweep_report_in(directory_)))
    status_ = std::move(report->status);
  status_.id = directory_.path().filename();
  if (!is_final(status_.phase)) adopt_unrecorded_trials();
}

void SweepDriver::adopt_unrecorded_trials() {
  // One whose job could not be made leaves a gap.
  constexpr int kWidestGap = 64;
  const int known = static_cast<int>(status_.trials.size());
  int last = known;
  for (int number = known + 1; number <= std::min(last + kWidestGap, trial_count(sweep_.spec));
       ++number) {
    if (is_folder(controller_.store().jobs() / trial_id(status_.id, number, 1))) last = number;
  }
  for (int number = known + 1; number <= last; ++number) {
    status_.trials.push_back(
        {number, trial_id(status_.id, number, 1), values_of_trial(sweep_.spec, number)});
  }
  // The status is stored before a trial is started.
  for (Trial& trial : status_.trials) {
    if (trial.checkpoint_dir.empty()) trial.checkpoint_dir = checkpoint_dir_of(trial);
  }
}

void SweepDriver::drive(Fd lifeline) {
  Signals signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP});
  lifeline_ = std::move(lifeline);
  placement_.emplace(controller_.backend(sweep_.spec.job), sweep_.spec, current_environment(),
                     lifeline_.get());
  SweepSnapshot snapshot{.spec = sweep_.spec, .room = placement_->room()};
  if (sweep_.spec.shares_an_allocation() && sweep_.spec.time_limit) {
    snapshot.time_to_stop = std::min<Duration>(sweep_.spec.job.failure_policy.grace_period + 15s,
                                               *sweep_.spec.time_limit / 10);
  }
  const Duration pause = backend().runs_here ? 25ms : 250ms;
  Pacer pacer(sweep_.spec.early_stopping ? pause : 250ms);
  const LaunchDirectory own = directory_.launch(1);
  make_directories(own.path());
  const auto is_under_way = [](const Trial& it) { return !it.has_ended() && it.start_time; };
  for (Instant next_beat = now();;) {
    if (now() >= next_beat) {
      touch(own.heartbeat());
      next_beat = now() + kHeartbeat;
    }
    for (const int signal : signals.take()) snapshot.pausing |= signal != SIGCHLD;
    reap_children();
    // Nobody could see or cancel it any more.
    snapshot.cancelled |=
        !path_exists(directory_.record()) && is_folder(controller_.store().home());
    if (!step(snapshot).start.empty() && now() >= start_at_) pacer.saw_change();
    if (is_final(status_.phase) ||
        (snapshot.pausing && std::ranges::none_of(status_.trials, is_under_way)))
      break;
    Poller poller;
    poller.watch(signals.fd(), [] {});
    if (!is_in_a_hurry_)
      poller.watch(lifeline_.get(), [&] { snapshot.pausing = is_in_a_hurry_ = true; });
    poller.wait_until(now() + std::max<Duration>(pacer.pause(), 10ms));
  }
  if (has_unstored_) store();
  for (int tries = 0; tries < 20 && reap_children(); ++tries) sleep_for(1ms);
}

void SweepDriver::tend(const std::string& suspension) {
  step({.spec = sweep_.spec, .suspension = suspension});
}

void SweepDriver::fail(Verdict verdict) {
  status_.verdict = std::move(verdict);
  status_.enter(Phase::Failed, status_.verdict->message, wall_clock());
  store();
}

TrialPlan SweepDriver::step(SweepSnapshot snapshot) {
  const auto request = cancel_request_in(directory_);
  snapshot.cancelled |= request.has_value();
  return runner_.step(*this, std::move(snapshot), status_,
                      is_in_a_hurry_ || (request && request->force));
}

void SweepDriver::record(const TrialPlan& plan) {
  for (const int number : plan.prune) prune(status_.trials[number - 1]);
  if (status_.best) status_.best = status_.trials[status_.best->number - 1];
  try {
    for (const Event& event : plan.events) append_event(directory_.events(), event);
  } catch (const Error&) {
    // The status says it too.
  }
  has_unstored_ |= plan.has_changed;
  if (has_unstored_ && (plan.must_be_kept || is_final(status_.phase) || now() >= store_at_))
    store();
  if (placement_) placement_->release(status_.trials);
}

std::optional<TrialObservation> SweepDriver::observe(const Trial& trial) {
  try {
    TrialObservation seen{controller_.get(trial.id).status};
    unreadable_since_.erase(trial.id);
    JobStatus& job = *seen.job;
    const JobDirectory directory = controller_.store().directory(trial.id);
    // After a requeue the allocation has its old number, and so an old step seems to be waiting.
    if (placement_ && sweep_.spec.shares_an_allocation() && !is_final(job.phase) &&
        !started_here_.contains(trial.id) && !is_recent(last_heartbeat(directory))) {
      request_cancel(directory, true);
      job.end(
          Outcome::failure({.reason = Reason::Preempted, .message = "Its allocation was lost."}),
          wall_clock());
    }
    const bool has_own_allocation =
        backend().has_allocations && !sweep_.spec.shares_an_allocation();
    seen.was_interrupted = job.phase == Phase::Cancelled
                               ? !has_own_allocation && !path_exists(directory.cancel_request())
                               : job.phase == Phase::Failed && !path_exists(directory.handle()) &&
                                     !directory.newest_report();
    if (is_final(job.phase) && sweep_.spec.keep_best && !backend().ships_files)
      seen.saved = kinds_of_checkpoints(checkpoint_dir_of(trial));
    return seen;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::NotFound) return TrialObservation{};
    if (now() < unreadable_since_.try_emplace(trial.id, now()).first->second + kLongestUnreadable)
      return std::nullopt;
    stop(trial, true);
    return failed_trial(refusal_of_trial(error));
  }
}

std::string SweepDriver::checkpoint_dir_of(const Trial& trial) const {
  const JobSpec& job = sweep_.spec.job;
  const std::string first = trial_id(status_.id, trial.number, 1);
  if (!job.checkpoint_dir.empty())
    return checkpoint_dir_for(job_of_trial(sweep_, status_.id, trial).spec, first);
  if (backend().ships_files) return {};
  return JobDirectory(controller_.store().jobs() / first).checkpoint_dir(job);
}

// On another host a relative path starts in the job's own copy, and must lead back to the first
// try's.
std::string SweepDriver::checkpoint_dir_for_retry(const Trial& trial) const {
  const std::string& folder = trial.checkpoint_dir;
  const JobSpec& job = sweep_.spec.job;
  if (!backend().ships_files) return as_pattern(folder);
  if (folder.find_first_of("/~$") == 0) return folder;
  const JobDirectory first("/" + trial_id(status_.id, trial.number, 1));
  const fs::path there = folder.empty() ? first.checkpoint_dir(job)
                                        : (relocated(job, first.path()).working_dir + "/" + folder);
  return there.lexically_relative(relocated(job, "/" + trial.id).working_dir);
}

bool SweepDriver::is_told_to_stop() const {
  bool is_orphaned = false;
  Poller poller;
  poller.watch(lifeline_.get(), [&] { is_orphaned = true; });
  poller.wait_until(now());
  return is_orphaned || path_exists(directory_.cancel_request());
}

std::optional<Verdict> SweepDriver::start(Trial& trial) {
  // A retry that a killed driver had started may be there already.
  if (now() < start_at_ || is_folder(controller_.store().jobs() / trial.id)) return std::nullopt;
  LoadedJob loaded{job_of_trial(sweep_, status_.id, trial), {}};
  trial.checkpoint_dir = checkpoint_dir_of(trial);
  if (trial.tries > 1) loaded.job.spec.checkpoint_dir = checkpoint_dir_for_retry(trial);
  // A host that refuses us now took us when the sweep was submitted, and may again.
  bool is_reached = false;
  try {
    controller_.backend(loaded.job.spec).reach(loaded.job.spec);
    is_reached = true;
    loaded.refuse_if(validate(loaded.job));
    started_here_.insert(trial.id);
    SubmitOptions options = placement_.value().options_for(trial);
    options.is_unwanted = [this] { return is_told_to_stop(); };
    controller_.submit(loaded, options);
  } catch (const std::exception& error) {
    if (is_reached && !is_told_to_stop() && kind_of(error) != ErrorKind::Unavailable)
      return refusal_of_trial(error);
    trial.message = sentence(error.what());
    start_at_ = now() + kPauseAfterOutage;
  }
  return std::nullopt;
}

void SweepDriver::stop(const Trial& trial, bool force) {
  if (!stopped_.emplace(trial.id, force).second) return;
  try {
    controller_.cancel(trial.id, force);
  } catch (const Error& error) {
    // A request that is in the job's directory is delivered by any later look.
    if (path_exists(JobDirectory(controller_.store().jobs() / trial.id).cancel_request())) return;
    stopped_.erase({trial.id, force});
    if (placement_) complain(error);
  }
}

// The folder is named from the sweep's id, never from what a status or a script says, and links in
// it are not followed.
void SweepDriver::prune(Trial& trial) {
  try {
    if (!backend().ships_files) fs::remove_all(checkpoint_dir_of(trial));
    for (int tries = 1; tries <= trial.tries; ++tries) {
      const std::string id = trial_id(status_.id, trial.number, tries);
      if (!is_folder(controller_.store().jobs() / id)) continue;
      if (RemoteFiles* files = controller_.backend(sweep_.spec.job).remote_files())
        files->remove(controller_.store().record(id), true);
    }
    trial.checkpoints_deleted = has_unstored_ = true;
  } catch (const std::exception& error) {
    if (placement_) complain(error);
  }
}

void SweepDriver::store() {
  store_at_ = now() + 200ms + status_.trials.size() / 4 * 1ms;
  try {
    write_record(sweep_report_in(directory_),
                 SweepReport{.host = placement_ ? host_name() : "", .status = status_}, Sync::Yes);
    has_unstored_ = false;
  } catch (const Error& error) {
    if (placement_) complain(error);  // A full disk ends no sweep, and the jobs say it all again.
  }
}

SweepStatus run_driver(const JobDirectory& directory, const JobRecord& record, bool holds_lock,
                       Fd lifeline) {
  make_directories(directory.launch(1).path());
  // In a batch job nobody hands it the lock, and `muster render`'s script may be a copy.
  const Fd only_driver = holds_lock ? Fd() : try_lock(directory.launch(1).alive());
  if (!holds_lock && !only_driver)
    throw Error(ErrorKind::Conflict, record.id + " has a driver already");
  raise_open_file_limit();
  unseal_secrets(directory);
  Controller controller(directory.path().parent_path().parent_path(), site_profile());
  SweepDriver driver(controller, directory, record);
  try {
    driver.drive(std::move(lifeline));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Usage || !driver.status().trials.empty()) throw;
    driver.fail(refusal_of_trial(error));
  }
  return driver.status();
}

}  // namespace muster
