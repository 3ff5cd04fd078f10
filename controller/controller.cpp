#include "controller/controller.h"

#include <mutex>

#include "backends/kubernetes/kubernetes_backend.h"
#include "backends/local/local_backend.h"
#include "backends/slurm/allocation.h"
#include "backends/slurm/slurm_backend.h"
#include "common/http/message.h"
#include "common/interfaces.h"
#include "common/network.h"
#include "controller/reconciler.h"

namespace muster {
namespace {

// From a leader's last word to its exit, during which it may wait for a controller to answer.
constexpr Duration kLongestFarewell = 3s;

std::optional<LaunchReport> newest_report(const JobDirectory& directory) {
  auto written = directory.newest_report();
  auto received = read_record<LaunchReport>(directory.received_report());
  return received && (!written || written->is_older_than(*received)) ? received : written;
}

void record_ending(const JobDirectory& directory, const std::string& id, JobStatus status) {
  status.id = id;
  append_event(directory.events(), Event::of_phase(status, wall_clock()));
  write_record(directory.ending(), LaunchReport{.status = std::move(status)}, Sync::Yes);
}

void await_last_exit(const JobDirectory& directory, const LaunchReport& report) {
  const Timestamp deadline = report.status.completion_time.value_or(Timestamp()) + kLongestFarewell;
  const Pacer pacer(50ms);
  for (const Instant limit = now() + kLongestFarewell;
       wall_clock() < deadline && now() < limit &&
       is_locked(directory.launch(report.launch).alive());) {
    sleep_for(pacer.pause());
  }
}

}  // namespace

Problems missing_variables(const JobSpec& spec, const Environment& environment) {
  Problems problems;
  for (std::size_t i = 0; i < spec.pass_env.size(); ++i) {
    if (environment.contains(spec.pass_env[i])) continue;
    problems.push_back({formatted("spec.passEnv[{}]", i), spec.pass_env[i] + " is not set",
                        "export it before you submit the job, or remove it from `passEnv`"});
  }
  return problems;
}

Controller::Controller(fs::path home, const Profile& profile)
    : store_(std::move(home)),
      allocation_backend_(make_allocation_backend(store_.home(), profile.slurm)) {
  backends_[BackendKind::Local] = make_local_backend();
  backends_[BackendKind::Kubernetes] = make_kubernetes_backend();
  backends_[BackendKind::Slurm] = make_slurm_backend(store_.home(), profile.slurm);
}

Backend& Controller::backend(const JobSpec& spec, const std::string& allocation) const {
  return allocation.empty() ? *backends_.at(spec.backend) : *allocation_backend_;
}

LaunchPlan Controller::plan(const TrainingJob& job, const std::string& id,
                            const std::string& controller_url) const {
  // On another machine, loopback is not this one.
  const bool reachable = controller_url.empty() || job.spec.backend == BackendKind::Local ||
                         !is_loopback(Url::parse(controller_url).endpoint.host);
  return {.id = id,
          .dir = store_.jobs() / id,
          .controller = reachable ? controller_url : "",
          .job = job};
}

TrainingJob Controller::submit(const LoadedJob& loaded, const SubmitOptions& options) {
  const JobSpec& spec = loaded.job.spec;
  const auto around = Allocation::from(options.environment);
  const bool as_step = around && options.foreground && spec.backend == BackendKind::Slurm;
  const std::string allocation = as_step ? around->number : "";
  Backend& chosen = backend(spec, allocation);
  Problems problems = chosen.check(spec, options.environment);
  for (auto& problem : missing_variables(spec, options.environment))
    problems.push_back(std::move(problem));
  loaded.refuse_if(std::move(problems));

  JobRecord job{.id = {},
                .submit_time = wall_clock(),
                .host = host_name(),
                .idempotency_key = options.idempotency_key,
                .request_digest = options.request_digest,
                .job = loaded.job,
                .allocation = allocation};
  Fd submitting;
  while (!submitting) {
    job.id = new_job_id(job.job.metadata.name);
    submitting = JobDirectory(store_.jobs() / job.id).create(job);
  }
  const JobDirectory directory = store_.directory(job.id);

  Receipt receipt;
  try {
    replace_file(directory.submitted(),
                 chosen.render(plan(job.job, job.id, options.controller_url)));
    receipt =
        chosen.submit({directory, spec, options.environment, options.foreground, submitting.get()});
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    if (ours != nullptr && ours->fault() == Fault::Unavailable) {
      // Should it start after all, its leader finds it ended, and the user's next try runs alone.
      JobStatus status;
      status.end(Ending::failure({.reason = Reason::LaunchFailed,
                                  .message = sentence(ours->what()),
                                  .hint = "Submit it again."}),
                 wall_clock());
      record_ending(directory, job.id, status);
    } else {
      submitting.close();
      store_.remove(job.id);
    }
    throw;
  }
  write_record(directory.receipt(), receipt);
  submitting.close();
  return get(job.id);
}

JobStatus Controller::current_status(const JobDirectory& directory, const JobRecord& job) {
  if (auto ending = read_record<LaunchReport>(directory.ending())) return std::move(ending->status);
  if (auto report = newest_report(directory); report && is_final(report->status.phase)) {
    await_last_exit(directory, *report);
    return std::move(report->status);
  }
  JobFacts facts;
  const bool busy = is_locked(directory.submitting());
  facts.handed_over = path_exists(directory.receipt());
  facts.observation = busy && !facts.handed_over
                          ? Observation{Observation::State::Active}
                          : backend(job.job.spec, job.allocation).observe(directory, job);
  facts.report = newest_report(directory);
  facts.cancel_requested = path_exists(directory.cancel_request());
  Reconciled result = reconcile(facts, wall_clock());
  if (facts.report && is_final(facts.report->status.phase))
    await_last_exit(directory, *facts.report);
  if (!result.record_ending) return std::move(result.status);

  // Of several controllers that see the same ending, one records it.
  const Fd turn = try_lock(directory.submitting());
  if (turn && !path_exists(directory.ending())) record_ending(directory, job.id, result.status);
  return std::move(result.status);
}

TrainingJob Controller::get(const std::string& id) {
  JobRecord job = store_.record(id);
  const JobDirectory directory = store_.directory(id);
  JobStatus status = current_status(directory, job);
  status.id = id;
  status.dir = directory.path();
  status.submit_time = job.submit_time;
  status.scheduler_id = read_record<Receipt>(directory.receipt()).value_or(Receipt{}).handle;
  job.job.status = std::move(status);
  return std::move(job.job);
}

TrainingJob Controller::cancel(const std::string& id, bool force) {
  if (TrainingJob job = get(id); is_final(job.status->phase)) return job;
  const JobDirectory directory = store_.directory(id);
  const auto earlier = read_record<CancelRequest>(directory.cancel_request());
  if (!earlier || (force && !earlier->force)) {
    append_event(directory.events(),
                 Event::normal("CancelRequested",
                               force ? "Asked to stop at once." : "Asked to stop.", wall_clock()));
    write_record(directory.cancel_request(), CancelRequest{.force = force});
  }
  const JobRecord job = store_.record(id);
  backend(job.job.spec, job.allocation).cancel(directory, job);
  return get(id);
}

void Controller::remove(const std::string& id) {
  if (const Phase phase = get(id).status->phase; !is_final(phase)) {
    throw Error(Fault::Conflict, formatted("{} is {}", id, name_of(phase)),
                "cancel it, and wait for it to end");
  }
  store_.remove(id);
}

void Controller::receive(const std::string& id, const LaunchReport& report) {
  const JobDirectory directory = store_.directory(id);
  if (report.status.id != id) {
    throw Error(Fault::Usage, formatted("the report is of {}", Value(report.status.id).describe()));
  }
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  if (const auto known = newest_report(directory); known && report.is_older_than(*known)) {
    throw Error(Fault::Conflict,
                formatted("report {} of launch {} is newer", known->sequence, known->launch));
  }
  write_record(directory.received_report(), report);
}

}  // namespace muster
