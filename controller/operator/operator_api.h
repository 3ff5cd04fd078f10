#pragma once

#include "controller/operator/callers.h"
#include "controller/operator/election.h"
#include "controller/operator/job_reconciler.h"
#include "controller/operator/sweep_reconciler.h"
#include "controller/operator/work_queue.h"
#include "controller/server/job_routes.h"

namespace muster {

// The operator's parts, which live as long as the process.
struct OperatorParts {
  std::shared_ptr<KubernetesApi> api;
  ClusterCache& cache;
  WorkQueue& queue;
  JobReconciler& reconciler;
  const Election& election;
  WorkQueue& sweep_queue;
  SweepReconciler& sweeps;
  std::atomic<std::int64_t> reconciles{0}, failures{0};
};

// The REST queries, answered as far as the caller may see the resources, and leaders' reports.
class OperatorApi {
 public:
  explicit OperatorApi(OperatorParts& parts);
  HttpResponse handle(const HttpRequest& request);
  // Whether a request's headers alone show that its body is worth reading.
  [[nodiscard]] bool vouches_for(const HttpRequest& head) const;

 private:
  std::optional<HttpResponse> guard(const HttpRequest& request, Access access,
                                    const std::string& id);
  // The job whose leader signed the request, and its key.
  std::optional<std::pair<std::string, JobResource>> signer(const HttpRequest& request,
                                                            const std::string& id) const;
  // Keys of the jobs, or of the sweeps, in namespaces where the caller may `verb` them. Throws if
  // there is no such namespace.
  Strings visible(const Call& call, const char* verb, const Resource& kind = kJobs);
  std::vector<SweepResource> visible_sweeps(const Call& call, const char* verb);
  void add_sweep_queries(const std::vector<Parameter>& scope);
  BodySource logs_of(const JobResource& job, const LogQuery& query);
  JobResource resolve(const Call& call);
  void require(const Call& call, const Permission& permission);

  HttpResponse list(const Call& call);
  HttpResponse logs(const Call& call);
  HttpResponse events(const Call& call);
  HttpResponse receive(const Call& call);
  HttpResponse leader(const Call& call);
  [[nodiscard]] std::string metrics() const;

  OperatorParts& parts_;
  Callers callers_;
  JobRoutes routes_;
};

}  // namespace muster
