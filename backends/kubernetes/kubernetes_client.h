#pragma once

#include "backends/cluster_client.h"
#include "backends/kubernetes/custom_resource.h"
#include "backends/kubernetes/pod_logs.h"

namespace muster {

// The TrainingJobs and Sweeps of a namespace. It must be held by a shared_ptr, which its streams
// keep.
class KubernetesClient : public ClusterClient,
                         public std::enable_shared_from_this<KubernetesClient> {
 public:
  // With no `name_space`, it is that of what is submitted, or else the kubeconfig's.
  KubernetesClient(std::shared_ptr<KubernetesApi> api, std::optional<std::string> name_space);

  Problems check(const Document& document) override;
  Document submit(Document document, const Attachments& attachments) override;
  [[nodiscard]] bool was_shipped(const JobSpec& spec) const override;
  Document get(DocumentKind kind, const std::string& reference) override;
  void each(DocumentKind kind, const std::function<void(Document)>& take) override;
  Document cancel(DocumentKind kind, const std::string& reference, bool force) override;
  void remove(DocumentKind kind, const std::string& id) override;
  BodySource logs(DocumentKind kind, const std::string& reference, const LogQuery& query) override;
  BodySource events(DocumentKind kind, const std::string& reference, bool follow) override;
  std::vector<ExcludedNode> excluded_nodes() override;
  void forget_node(const std::string& name) override;

 protected:
  struct Found {
    CustomResource resource;
    Document document;

    Found(DocumentKind kind, const Value& object);
  };

  // These ask the API server. The operator answers from its mirrors, on behalf of a caller.

  // At least those that `reference` may stand for; with none, all.
  virtual void each_resource(DocumentKind kind, const std::optional<std::string>& reference,
                             const std::function<void(const Value&)>& take);
  // Nothing if it has been deleted.
  virtual std::optional<Value> reread(const Found& known);
  virtual PodLogs::Look look_at(const Found& job);
  // Throws ErrorKind::Forbidden. The API server does so itself.
  virtual void require(const Permission& /*permission*/) {}

 private:
  static Found choose(std::vector<Found> all, DocumentKind kind, const std::string& reference);
  Found find(DocumentKind kind, const std::string& reference);
  Found refreshed(const Found& known);
  Found remember(Found found);
  BodySource trial_logs(const std::string& path, const LogQuery& query);
  BodySource pod_logs(const Found& job, const LogQuery& query);

  std::shared_ptr<KubernetesApi> api_;
  std::optional<std::string> chosen_;
  std::string name_space_;
  std::mutex mutex_;
  std::optional<Found> watched_;  // the last that was asked for
  Instant watched_at_;
};

}  // namespace muster
