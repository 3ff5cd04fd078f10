#include "cli/job_service.h"

#include <algorithm>

#include "common/sequences.h"

namespace muster {
namespace {

constexpr Duration kLongestOutage = 60s;

}  // namespace

std::vector<Option> ClusterChoice::options(const char* namespace_help) {
  return {{"--kubeconfig", &kubeconfig_, "On Kubernetes: the file to use (default: as kubectl)",
           "FILE"},
          {"--context", &context_, "On Kubernetes: the kubeconfig's context to use", "NAME"},
          {"--namespace", &name_space_, namespace_help, "NAME"}};
}

std::vector<Option> ServiceChoice::submit_options(std::vector<Option> others) {
  others.push_back({"--server", &server_,
                    "Be a client of this `muster serve` (default: $MUSTER_SERVER)", "URL"});
  append(others, cluster_.options("On Kubernetes: the jobs' namespace"));
  return others;
}

std::vector<Option> ServiceChoice::options(std::vector<Option> others) {
  others.push_back({"--backend", &backend_,
                    "With `kubernetes`, the cluster's jobs and not this home's", "BACKEND"});
  return submit_options(std::move(others));
}

std::unique_ptr<JobService> ServiceChoice::connect() const {
  const std::string backend = backend_.value_or(site_profile().defaults.get("backend").text);
  const bool named =
      !backend.empty() && Leaf<BackendKind>::read(backend) == BackendKind::Kubernetes;
  return connect(named || (!backend_ && cluster_.is_given()));
}

std::unique_ptr<JobService> ServiceChoice::connect_for(const JobSpec& spec) const {
  return connect(spec.backend == BackendKind::Kubernetes);
}

std::unique_ptr<JobService> ServiceChoice::connect(bool kubernetes) const {
  if (cluster_.is_given() && (!kubernetes || server_)) {
    throw Error(ErrorKind::Usage,
                "--kubeconfig, --context and --namespace are for talking to Kubernetes",
                "add --backend kubernetes, and leave out --server");
  }
  if (kubernetes && !server_) return make_kubernetes_service(cluster_);
  const std::string url = server_.value_or(setting("MUSTER_SERVER").value_or(""));
  return url.empty() ? make_direct_service() : make_remote_service(url);
}

void parse_reports(std::string_view lines, const std::function<void(const MetricReport&)>& each) {
  for (const auto& line : split(trim(lines), '\n')) each(from_json<MetricReport>(line));
}

void pour(const std::function<std::optional<std::string>()>& next, const LogSink& sink) {
  Pacer pacer(sink.live ? 50ms : 250ms);
  while (const auto lines = next()) {
    if (lines->empty()) {
      sleep_for(pacer.pause());
    } else {
      sink.lines(*lines);
      pacer.saw_change();
    }
  }
}

void sit_out_outage(Instant& answered_at, const std::function<void()>& ask) {
  try {
    ask();
    answered_at = now();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unavailable || now() >= answered_at + kLongestOutage) throw;
  }
}

}  // namespace muster
