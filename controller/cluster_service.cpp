#include "controller/cluster_service.h"

#include "common/sequences.h"
#include "controller/home/masking.h"

namespace muster {
namespace {

Document without_secrets(const Document& document) {
  return document.is_sweep() ? Document(masked(document.sweep())) : masked(document.job());
}

class ClusterService : public Service {
 public:
  explicit ClusterService(std::shared_ptr<ClusterClient> cluster) : cluster_(std::move(cluster)) {}

  Document submit(const Loaded& loaded, const SubmitOptions& options) override {
    const Document document = document_of(loaded);
    Problems problems = missing_variables(document.job_spec(), options.environment);
    append(problems, masks_in(document.job_spec()));
    refuse_job_if(loaded, problems.empty() ? cluster_->check(document) : problems);
    return without_secrets(cluster_->submit(document, options.environment));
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

 private:
  std::shared_ptr<ClusterClient> cluster_;
};

}  // namespace

std::unique_ptr<Service> make_cluster_service(std::shared_ptr<ClusterClient> cluster) {
  return std::make_unique<ClusterService>(std::move(cluster));
}

}  // namespace muster
