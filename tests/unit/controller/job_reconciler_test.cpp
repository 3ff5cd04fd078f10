#include "controller/operator/job_reconciler.h"

#include <gmock/gmock.h>

#include "common/doc/json.h"
#include "common/http/server.h"
#include "support/checks.h"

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

TEST(JobReconciler, RecordsOneEventForRefusalsInARow) {
  std::atomic<int> events = 0;
  const HttpServer server(
      {.listen = {"127.0.0.1", 0}}, [&](const HttpRequest& request, const Respond& respond) {
        const std::string last = request.path().back();
        if (last == "pods") return respond(json_response(403, R"({"message": "exceeded quota"})"));
        if (last == "events" && contains(request.body, "FailedCreate")) ++events;
        respond(json_response(200, write_json(job_at("10"))));
      });
  KubernetesApi api({.server = {"http", {"127.0.0.1", server.port()}, ""}});
  const OnChange ignore = [](const CacheChange& /*change*/) {};
  ClusterCache cache(ignore, ignore);
  Value job = job_at("10");
  cache.jobs.put(job);
  JobReconciler reconciler(api, cache, {}, "", "key");
  for (int look = 0; look < 2; ++look) {
    EXPECT_THAT(error_of([&] { reconciler.reconcile(cache.jobs.keys().at(0)); }),
                testing::HasSubstr("for now: Exceeded quota."));
  }
  EXPECT_EQ(events, 1);
}

}  // namespace
}  // namespace muster
