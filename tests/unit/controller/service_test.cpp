// The verbs that no command uses yet mean the same in each service.
#include <gmock/gmock.h>

#include "backends/kubernetes/kubernetes_client.h"
#include "common/http/server.h"
#include "controller/client/remote_service.h"
#include "controller/client/watch_target.h"
#include "controller/cluster_service.h"
#include "controller/home/home_service.h"
#include "controller/server/rest_api.h"
#include "support/checks.h"
#include "support/temporary_folder.h"

namespace muster {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr DocumentKind kJob = DocumentKind::Job;

// `service` has one job, named a, which has ended and has an event with the reason Noted.
void check_events_and_removal(Service& service) {
  std::string events;
  read_to_end({service.events(kJob, "a", false)}, {[&](auto lines) { events += lines; }});
  EXPECT_THAT(events, HasSubstr(R"("reason":"Noted")"));
  EXPECT_THROW(service.remove(kJob, "a", false), Error) << "a name is not enough";
  service.remove(kJob, service.list(kJob).at(0).id(), false);
  EXPECT_THAT(service.list(kJob), IsEmpty());
}

class Home : public testing::Test, public RestApi {
 protected:
  Home() : RestApi({}) {
    JobRecord record;
    record.id = "a-bcdfg";
    record.job.metadata.name = "a";
    const JobDirectory directory(folder / "jobs" / record.id);
    EXPECT_TRUE(directory.create(record));
    write_record(directory.outcome(), LaunchReport{.status = {.phase = Phase::Succeeded}});
    append_event(directory.events(), Event::normal("Noted", "", wall_clock()));
  }

  std::optional<HttpResponse> guard(const HttpRequest& /*request*/, Access /*access*/,
                                    const std::string& /*id*/) override {
    return std::nullopt;
  }
  std::shared_ptr<Service> service_for(const Call& /*call*/) override { return home; }
  void receive(const Call& /*call*/, LaunchReport /*report*/) override { ADD_FAILURE(); }
  [[nodiscard]] bool is_ready() const override { return true; }
  std::string metrics() override { return {}; }

  TemporaryFolder folder;
  std::shared_ptr<Service> home = std::make_shared<HomeService>(folder.path());
};

TEST_F(Home, GivesEventsAndRemovesAJob) { check_events_and_removal(*home); }

TEST_F(Home, DoesTheSameThroughAServer) {
  const HttpServer server(
      {.listen = {"127.0.0.1", 0}, .workers = 2},
      [&](const auto& request, const Respond& respond) { respond(handle(request)); });
  setenv("MUSTER_TOKEN", "any", 1);
  const auto remote = make_remote_service(formatted("http://127.0.0.1:{}", server.port()));
  unsetenv("MUSTER_TOKEN");
  check_events_and_removal(*remote);
  const LogStream gone{remote->events(kJob, "a", false)};
  EXPECT_THAT(error_of([&] { read_to_end(gone, {[](auto) {}}); }), HasSubstr("there is no job"));
}

TEST(Cluster, GivesEventsAndRemovesAJob) {
  Value jobs =
      parse_json(R"({"items": [{"metadata": {"name": "a", "namespace": "team", "uid": "7c"},
    "spec": {"command": ["train"], "kubernetes": {"image": "i"}}, "status": {"phase": "Failed"}}]})");
  const auto answer = [&](const HttpRequest& request) -> std::string {
    if (request.path().back() == "events") return R"({"items": [{"reason": "Noted"}]})";
    if (request.method == "DELETE" && request.target == kJobs.path("team", "a"))
      jobs["items"].items.clear();
    return write_json(
        request.path().back() == "a" && request.method == "GET" ? jobs["items"].items.at(0) : jobs);
  };
  const HttpServer server({.listen = {"127.0.0.1", 0}},
                          [&](const auto& request, const Respond& respond) {
                            respond(json_response(200, answer(request)));
                          });
  const auto api = std::make_shared<KubernetesApi>(
      ClusterAccess{.server = {"http", {"127.0.0.1", server.port()}, ""}});
  check_events_and_removal(*make_cluster_service(std::make_shared<KubernetesClient>(api, "team")));
}

}  // namespace
}  // namespace muster
