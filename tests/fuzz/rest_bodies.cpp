// What the servers decode: a request's target and its body, which are the input's first line and
// the rest. A job in a body is job_file.cpp's.
#include "backends/kubernetes/custom_resource.h"
#include "controller/home/home_service.h"
#include "controller/home/reconciler.h"
#include "controller/server/rest_api.h"
#include "fuzzing.h"
#include "jobspec/api/summary.h"
#include "worker/protocol/messages.h"

namespace muster {
namespace {

constexpr std::size_t kLongestTerminationMessage = 4096;

// As it is after it was stored or passed on. What was accepted must not be refused then.
template <class Record>
Record read_back(const Record& record) {
  try {
    return from_json<Record>(to_json(record));
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

void check_launch_report(const LaunchReport& report) {
  using enum Observation::State;
  for (const auto state : {Queued, Active, Gone}) {
    JobStatus status = reconcile({report, {state}}, Timestamp{}).status;
    summarise(status);
    read_back(handover(status));
  }
  require(termination_message(report).size() <= kLongestTerminationMessage,
          "Kubernetes keeps the whole of a termination message");
}

// The routes over a home with no jobs, open to anyone.
class OpenApi : public RestApi {
 public:
  OpenApi() : RestApi({.is_read_only = true}) {
    // A leader's, and what the operator gets from the API server.
    add_reader("/v1/nodes/{id}", [](const auto& body) { read_back(from_json<NodeReport>(body)); });
    add_reader("/resource", [](const auto& body) { return JobResource(parse_json(body)); });
  }

 private:
  void add_reader(const char* path, const std::function<void(const std::string&)>& read) {
    add({.method = "PUT", .path = path, .handle = [read](const Call& call) {
           read(call.request.body);
           return HttpResponse{};
         }});
  }

  std::optional<HttpResponse> guard(const HttpRequest& /*request*/, Access /*access*/,
                                    const std::string& /*id*/) override {
    return std::nullopt;
  }
  std::shared_ptr<Service> service_for(const Call& /*call*/) override { return service_; }
  void receive(const Call& /*call*/, LaunchReport report) override {
    check_launch_report(read_back(report));
  }
  [[nodiscard]] bool is_ready() const override { return true; }
  std::string metrics() override { return {}; }

  std::shared_ptr<Service> service_ = std::make_shared<HomeService>("/nonexistent/muster");
};

}  // namespace

void fuzz(std::string_view input) {
  static OpenApi api;

  const auto line_end = std::min(input.find('\n'), input.size());
  const std::string_view body = input.substr(line_end);
  const HttpRequest request{.method = trim(body).empty() ? "GET" : "PUT",
                            .target = std::string(input.substr(0, line_end)),
                            .body = std::string(body)};
  const HttpResponse response = api.handle(request);
  require(response.status < 500, "the server takes no blame for a request");
  if (response.ok()) return;
  require(parse_json(response.body).get("status").text == std::to_string(response.status),
          "a refusal is a problem document");
}

}  // namespace muster
