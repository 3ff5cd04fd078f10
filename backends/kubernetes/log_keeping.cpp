#include "backends/kubernetes/log_keeping.h"

#include "backends/kubernetes/kept_log.h"
#include "backends/kubernetes/manifests.h"
#include "common/crypto.h"

namespace muster {

HttpResponse keep_log(KubernetesApi& api, const JobResource& job, const std::string& token,
                      const HttpRequest& request) {
  constexpr std::size_t kLongestPath = 200;
  auto log = from_json<KeptLog>(request.body);
  const std::string gzip = decrypt(token, decode_base64(log.gzip));
  // The job's own code has its token too, and gets no more room than its pods would.
  const int newest = job.status().launch.value_or(LaunchState{}).number;
  if (log.launch < 1 || log.launch > newest || log.node < 0 ||
      log.node >= job.job.spec.most_node_numbers())
    throw Error(ErrorKind::Usage, "the job has had no such pod");
  if (std::ssize(gzip) > kept_log_limit(job.job) || log.path_on_claim.size() > kLongestPath)
    throw Error(ErrorKind::Usage, "the log is larger than this job may keep");
  if (job.being_deleted) throw Error(ErrorKind::NotFound, "the job has been deleted");
  log.gzip = encode_base64(gzip);
  const LaunchPlan plan{.id = job.status().id, .dir = {}, .controller = {}, .job = job.job};
  Value object = render_object("ConfigMap", plan, kept_log_name(plan.id, log.launch, log.node));
  write_kept_log(std::move(log), object);
  job.own(object);
  return json_response(api.create(kConfigMaps.path(job.name_space), object) ? 201 : 200, "{}");
}

}  // namespace muster
