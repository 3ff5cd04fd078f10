#pragma once

#include "controller/operator/callers.h"
#include "controller/operator/election.h"
#include "controller/operator/job_reconciler.h"
#include "controller/operator/work_queue.h"
#include "controller/server/rest_api.h"

namespace muster {

// The operator's parts, which live as long as the process.
struct OperatorParts {
  std::shared_ptr<KubernetesApi> api;
  ClusterCache& cache;
  WorkQueue& queue;
  WorkQueue& sweep_queue;
  JobReconciler& reconciler;
  const Election& election;
  std::atomic<std::int64_t> reconciles{0}, failures{0};
};

// The routes over the cluster, for callers with its tokens and for leaders.
class OperatorApi : public RestApi {
 public:
  OperatorApi(OperatorParts& parts, std::size_t most_measured_jobs);

  // Whether a request's headers alone show that its body is worth reading.
  [[nodiscard]] bool vouches_for(const HttpRequest& head) const;

 private:
  std::optional<HttpResponse> guard(const HttpRequest& request, Access access,
                                    const std::string& id) override;
  std::shared_ptr<Service> service_for(const Call& call) override;
  void receive(const Call& call, LaunchReport report) override;
  [[nodiscard]] bool is_ready() const override { return parts_.cache.is_complete(); }
  std::string metrics() override;

  // The job of that id whose token the request proves to have.
  std::optional<JobResource> sender(const HttpRequest& request, const std::string& id,
                                    decltype(is_from_leader) proves = is_from_leader) const;
  std::vector<MeasuredJob> measured_jobs();
  HttpResponse leader(const Call& call);

  OperatorParts& parts_;
  Callers callers_;
  std::size_t most_measured_jobs_;
};

}  // namespace muster
