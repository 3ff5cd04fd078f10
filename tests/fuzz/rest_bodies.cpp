// What the servers decode: a request's target and its body, which are the input's first line and
// the rest. A job in a body is job_file.cpp's.
#include <mutex>

#include "backends/kubernetes/job_resource.h"
#include "controller/home/reconciler.h"
#include "controller/server/job_routes.h"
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

HttpResponse receive_launch_report(const Call& call) {
  const auto report = read_back(from_value<LaunchReport>(parse_versioned(call.request.body)));
  using enum Observation::State;
  for (const auto state : {Queued, Active, Gone}) {
    JobStatus status = reconcile({report, {state}}, Timestamp{}).status;
    summarise(status);
    read_back(handover(status));
  }
  require(termination_message(report).size() <= kLongestTerminationMessage,
          "Kubernetes keeps the whole of a termination message");
  return {204};
}

void add_routes(JobRoutes& routes) {
  const auto reading = [](auto read) {
    return [read](const Call& call) {
      read(call);
      return HttpResponse{};
    };
  };
  routes.add_queries(
      {.list = reading(job_query_of),
       .get = reading([](const Call& call) { return is_job_id(call.id); }),
       .logs = reading(log_query_of),
       .events = reading([](const Call& call) { return call.parameter<bool>("follow"); }),
       .receive = receive_launch_report});
  // A leader's, and what the operator gets from the API server.
  routes.add({.method = "PUT", .path = "/v1/nodes/{id}", .handle = reading([](const Call& call) {
                                                           read_back(from_json<NodeReport>(
                                                               call.request.body));
                                                         })});
  routes.add({.method = "PUT", .path = "/resource", .handle = reading([](const Call& call) {
                                                      JobResource::from(
                                                          parse_json(call.request.body));
                                                    })});
}

}  // namespace

void fuzz(std::string_view input) {
  static JobRoutes routes("");
  static std::once_flag once;
  std::call_once(once, add_routes, routes);

  const auto line_end = std::min(input.find('\n'), input.size());
  const std::string_view body = input.substr(line_end);
  const HttpRequest request{.method = trim(body).empty() ? "GET" : "PUT",
                            .target = std::string(input.substr(0, line_end)),
                            .body = std::string(body)};
  const HttpResponse response =
      routes.dispatch([](const auto&...) { return std::optional<HttpResponse>(); }, request);
  require(response.status < 500, "the server takes no blame for a request");
  if (response.ok()) return;
  require(parse_json(response.body).get("status").text == std::to_string(response.status),
          "a refusal is a problem document");
}

}  // namespace muster
