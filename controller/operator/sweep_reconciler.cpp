#include "controller/operator/sweep_reconciler.h"

#include "controller/operator/holds.h"
#include "jobspec/plan/masking.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

// One look at a sweep.
class ClusterTrials : public TrialHost {
 public:
  ClusterTrials(KubernetesApi& api, ClusterCache& cache, const SweepResource& owner)
      : api_(api), cache_(cache), owner_(owner) {}

  SweepStatus& status() { return status_; }
  // Whether something was done that no watch will tell of.
  [[nodiscard]] bool needs_another_look() const { return needs_another_look_; }

  std::optional<TrialObservation> observe(const Trial& trial) override {
    auto object = cache_.jobs.named(owner_.name_space, trial.id);
    // The watch may not have shown a new job yet, and that must not count as its deletion.
    if (!object) object = api_.get(kJobs.path(owner_.name_space, trial.id));
    if (!object) return TrialObservation{};
    return TrialObservation{masked(jobs_.emplace(trial.number, *object).first->second.job).status};
  }

  void record(const TrialPlan& plan) override {
    for (const int number : plan.prune) status_.trials[number - 1].checkpoints_deleted = false;
    needs_another_look_ |= !plan.prune.empty();
    if (plan.has_changed || !plan.prune.empty()) {
      write_status();
    } else if (!plan.start.empty()) {
      confirm_version(api_, owner_);
    }
    for (const auto& [number, job] : jobs_) {
      const Trial& trial = status_.trials[number - 1];
      if (job.held && (trial.has_ended() || trial.id != job.name)) release(api_, job.path());
    }
  }

  void stop(const Trial& trial, bool force) override {
    jobs_.at(trial.number).request_cancel(api_, force);
  }

  std::optional<Verdict> start(Trial& trial) override {
    TrainingJob job = job_of_trial(owner_.sweep, status_.id, trial);
    job.metadata.labels.erase(kNameLabel);
    Value resource = encode(job);
    owner_.own(resource);
    hold(resource);
    try {
      needs_another_look_ |= !api_.create(kJobs.path(owner_.name_space), resource);
      return std::nullopt;
    } catch (const ApiError& error) {
      // Anything else, such as a quota, may pass.
      if (error.code() != 422 && error.code() != 400) throw;
      needs_another_look_ = true;
      return refusal_of_trial(error);
    }
  }

  void write_status() {
    cache_.sweeps.note_written(owner_.write_status(api_, encode(status_)));
    if (is_final(status_.phase)) {
      log_line(formatted("{}/{}: {}: {}", owner_.name_space, owner_.name, name_of(status_.phase),
                         status_.message));
    }
  }

 private:
  KubernetesApi& api_;
  ClusterCache& cache_;
  const SweepResource& owner_;
  SweepStatus status_ = owner_.status();
  std::map<int, JobResource> jobs_;  // by their trials' numbers
  bool needs_another_look_ = false;
};

}  // namespace

std::optional<Timestamp> SweepReconciler::reconcile(const std::string& key) {
  const std::optional<SweepResource> found(cache_.sweeps.get(key));
  if (found && !found->being_deleted) {
    SweepStatus pruned = found->status();
    const auto find = [&](const std::string& name) {
      return cache_.jobs.named(found->name_space, name);
    };
    if (prune_trials(api_, *found, find, defaults_, pruned)) {
      cache_.sweeps.note_written(found->write_status(api_, encode(pruned)));
      return wall_clock();
    }
  }
  // Its jobs go with it.
  if (!found || found->being_deleted || is_final(found->status().phase)) {
    runners_.erase(key);
    return std::nullopt;
  }
  ClusterTrials trials(api_, cache_, *found);
  SweepStatus& status = trials.status();
  if (!found->problems.empty()) {
    status.verdict = refusal_of(found->kind, found->problems);
    status.enter(Phase::Failed, status.verdict->message, wall_clock());
    trials.write_status();
    return std::nullopt;
  }
  const SweepSpec& spec = found->sweep.spec;
  const SweepSnapshot snapshot{.spec = spec,
                               .room = spec.search.parallel.value_or(1),
                               .cancelled = found->cancel_request.has_value()};
  const TrialPlan plan =
      runners_[key].step(trials, snapshot, status, found->cancel_request == "force");
  return trials.needs_another_look() ? wall_clock() + 100ms : plan.look_again;
}

}  // namespace muster
