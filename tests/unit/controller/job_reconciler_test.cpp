#include "controller/operator/job_reconciler.h"

#include <gtest/gtest.h>

#include "common/doc/json.h"
#include "common/http/server.h"

namespace muster {
namespace {

Value job_at(const char* version) {
  Value job = parse_json(R"({"metadata": {"name": "a", "namespace": "team", "uid": "7c1e"},
    "spec": {"command": ["train"], "kubernetes": {"image": "train:1"}}})");
  job["metadata"]["resourceVersion"] = version;
  return job;
}

// A real API server cannot be made to hold a watch back.
TEST(JobReconciler, CreatesNothingFromACacheThatIsBehind) {
  const HttpServer server({.listen = {"127.0.0.1", 0}}, [](const auto&, const Respond& respond) {
    respond(json_response(200, write_json(job_at("20"))));
  });
  KubernetesApi api({.server = {"http", {"127.0.0.1", server.port()}, ""}});
  const OnChange ignore = [](const CacheChange& /*change*/) {};
  ClusterCache cache(ignore, ignore);
  Value stale = job_at("10");
  cache.jobs.put(stale);
  JobReconciler reconciler(api, cache, {}, "", "key");
  EXPECT_THROW(reconciler.reconcile(cache.jobs.keys().at(0)), Error);
  EXPECT_EQ(api.writes(), 0);
}

}  // namespace
}  // namespace muster
