#include "cli/service_choice.h"

#include "common/sequences.h"
#include "controller/client/remote_service.h"
#include "controller/cluster_service.h"
#include "controller/home/home_service.h"

namespace muster {

std::vector<Option> cluster_options(ClusterOptions& into, const char* namespace_help) {
  return {{"--kubeconfig", &into.kubeconfig, "On Kubernetes: the file to use (default: as kubectl)",
           "FILE"},
          {"--context", &into.context, "On Kubernetes: the kubeconfig's context to use", "NAME"},
          {"--namespace", &into.name_space, namespace_help, "NAME"}};
}

std::vector<Option> ServiceChoice::submit_options(std::vector<Option> others) {
  others.push_back({"--server", &server_,
                    "Be a client of this `muster serve` (default: $MUSTER_SERVER)", "URL"});
  append(others, cluster_options(cluster_, "On Kubernetes: the jobs' namespace"));
  return others;
}

std::vector<Option> ServiceChoice::options(std::vector<Option> others) {
  others.push_back({"--backend", &backend_,
                    "With `kubernetes`, the cluster's jobs and not this home's", "BACKEND"});
  return submit_options(std::move(others));
}

std::unique_ptr<Service> ServiceChoice::connect() const {
  for (const BackendKind backend : registered_backends()) {
    if (!backend_ && cluster_.is_given() && !backend.capabilities().has_job_directory)
      return connect_for(backend);
  }
  const std::string backend = backend_.value_or(site_profile().defaults.get("backend").text);
  return connect_for(backend.empty() ? BackendKind() : Leaf<BackendKind>::read(backend));
}

std::unique_ptr<Service> ServiceChoice::connect_for(BackendKind backend) const {
  if (!backend.capabilities().has_job_directory && !server_)
    return make_cluster_service(make_backend(backend, {})->cluster()->connect(cluster_));
  if (cluster_.is_given()) {
    throw Error(ErrorKind::Usage,
                "--kubeconfig, --context and --namespace are for talking to Kubernetes",
                "add --backend kubernetes, and leave out --server");
  }
  const std::string url = server_.value_or(setting("MUSTER_SERVER").value_or(""));
  if (!url.empty()) return make_remote_service(url);
  return std::make_unique<HomeService>(default_home());
}

}  // namespace muster
