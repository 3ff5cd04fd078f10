#include "controller/cluster_service.h"

#include <atomic>
#include <csignal>

#include "backends/staging/git_state.h"
#include "backends/staging/shipment_packing.h"
#include "common/os/signals.h"
#include "common/sequences.h"
#include "controller/home/job_store.h"
#include "controller/rerun.h"
#include "jobspec/plan/masking.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

Document without_secrets(const Document& document) {
  return document.is_sweep() ? Document(masked(document.sweep())) : masked(document.job());
}

std::string shipment_for(const Loaded& loaded, const Document& document) {
  const fs::path base = std::visit([](const auto& it) { return it.base; }, loaded);
  const TrainingJob job = document.is_sweep() ? first_job_of(document.sweep()) : document.job();
  try {
    return pack_shipment(job.spec, base, default_home());
  } catch (const InvalidDocument& error) {
    refuse_job_if(loaded, error.problems());  // which adds their places
    throw;
  }
}

// Dying of one half way would leave a job that lacks its attachments. They cannot be blocked
// instead, since the HTTP client has started its threads.
class NotedInterruptions {
 public:
  NotedInterruptions() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      before_[signal] = std::signal(signal, [](int) { noted() = true; });
      if (before_[signal] == SIG_IGN) std::signal(signal, SIG_IGN);
    }
  }
  NotedInterruptions(const NotedInterruptions&) = delete;
  NotedInterruptions& operator=(const NotedInterruptions&) = delete;
  ~NotedInterruptions() {
    for (const auto& [signal, handler] : before_) std::signal(signal, handler);
  }

  // `muster run` does have them blocked.
  static bool has_come() { return noted() || is_pending(SIGINT) || is_pending(SIGTERM); }

 private:
  static std::atomic<bool>& noted() {
    static std::atomic<bool> flag = false;
    return flag;
  }

  std::map<int, void (*)(int)> before_;
};

class ClusterService : public Service {
 public:
  explicit ClusterService(std::shared_ptr<ClusterClient> cluster) : cluster_(std::move(cluster)) {}

  Document submit(const Loaded& loaded, const SubmitOptions& options) override {
    return start(loaded, options, false);
  }

  Document get(DocumentKind kind, const std::string& reference) override {
    return without_secrets(cluster_->get(kind, reference));
  }

  void each(DocumentKind kind, const std::function<void(Document)>& take) override {
    cluster_->each(kind, [&](const Document& document) { take(without_secrets(document)); });
  }

  Document cancel(DocumentKind kind, const std::string& reference, bool force) override {
    return without_secrets(cluster_->cancel(kind, reference, force));
  }

  // A cluster runs its sweeps itself, and needs no telling.
  Document resume(const std::string& reference, const SubmitOptions& /*options*/) override {
    return get(DocumentKind::Sweep, reference);
  }

  // The code is shipped anew, since a user may not read the Secrets that hold the first run's.
  Document rerun(DocumentKind kind, const std::string& reference, const Strings& assignments,
                 const SubmitOptions& options) override {
    const Document first = cluster_->get(kind, reference);
    return start(load_rerun(first, assignments, fs::current_path()), options,
                 cluster_->was_shipped(first.job_spec()));
  }

  // Checkpoints are on volumes that outlive their jobs.
  void remove(DocumentKind kind, const std::string& id, bool /*with_checkpoints*/) override {
    cluster_->remove(kind, id);
  }

  LogStream logs(DocumentKind kind, const std::string& reference, const LogQuery& query) override {
    return {cluster_->logs(kind, reference, query)};
  }

  BodySource events(DocumentKind kind, const std::string& reference, bool follow) override {
    return cluster_->events(kind, reference, follow);
  }

  BodySource metrics(const std::string& reference) override {
    const Document found = cluster_->get(DocumentKind::Job, reference);
    std::optional<std::string> lines = "";
    for (const MetricReport& report : found.job().status->history) *lines += to_json(report) + "\n";
    return [lines]() mutable { return std::exchange(lines, std::nullopt); };
  }

  std::vector<ExcludedNode> excluded_nodes() override { return cluster_->excluded_nodes(); }
  void forget_node(const std::string& name) override { cluster_->forget_node(name); }

 private:
  Document start(const Loaded& loaded, const SubmitOptions& options, bool must_ship) {
    Document document = document_of(loaded);
    Problems problems = missing_variables(document.job_spec(), options.environment);
    append(problems, masks_in(document.job_spec()));
    refuse_job_if(loaded, std::move(problems));
    std::string shipment = shipment_for(loaded, document);
    if (must_ship && shipment.empty()) {
      throw Error(ErrorKind::Usage, "the first run was sent its code, and this folder lacks it",
                  "run `muster rerun` in the folder of the job's file");
    }
    // Otherwise the code is the image's, of which nothing is known.
    const fs::path base = std::visit([](const auto& it) { return it.base; }, loaded);
    note_git_state(shipment.empty() ? fs::path() : base / document.job_spec().working_dir,
                   document.metadata().annotations);
    refuse_job_if(loaded, cluster_->check(document));
    const NotedInterruptions noted;
    return without_secrets(
        cluster_->submit(document, {.environment = options.environment,
                                    .shipment = std::move(shipment),
                                    .is_unwanted = NotedInterruptions::has_come}));
  }

  std::shared_ptr<ClusterClient> cluster_;
};

}  // namespace

std::unique_ptr<Service> make_cluster_service(std::shared_ptr<ClusterClient> cluster) {
  return std::make_unique<ClusterService>(std::move(cluster));
}

}  // namespace muster
