#include "controller/server/job_routes.h"

#include "common/doc/schema.h"
#include "store/event_reader.h"

namespace muster {
namespace {

constexpr int kLargestPage = 1000;
constexpr const char* kPlainText = "text/plain; charset=utf-8";

HttpResponse plain(std::string text) {
  return {200, {{"content-type", kPlainText}}, std::move(text)};
}

Value integer(int least, int most) {
  return Value::map({{"type", "integer"}, {"minimum", least}, {"maximum", most}});
}

// A time and a job's id, or its namespace and name.
std::string page_position_of(const Call& call) {
  std::string position = call.parameter<std::string>("continue").value_or("");
  const auto dot = position.find_first_not_of("0123456789");
  const bool is_ours =
      dot >= 1 && dot <= 18 && position[dot] == '.' &&
      position.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789./-") == std::string::npos;
  if (position.empty() || is_ours) return position;
  throw Error(ErrorKind::Usage, "`continue` is not from an earlier page",
              "leave it out to start again");
}

Value matching(const char* pattern) {
  return Value::map({{"type", "string"}, {"pattern", pattern}});
}

Labels parse_selector(const std::string& selector) {
  Labels labels;
  for (const auto& pair : split(selector, ',')) {
    const auto equals = pair.find('=');
    if (equals == std::string::npos || labels.size() >= 20) {
      throw Error(ErrorKind::Usage, "`label` is not a list of up to 20 pairs",
                  "write team=a,run=3");
    }
    labels[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return labels;
}

}  // namespace

Content JobRoutes::json_of(const Type& type) {
  return {"application/json", schema_of(type, "#/components/schemas/", schemas_)};
}

void JobRoutes::add_reads(const std::string& noun, const Type& document, const Queries& handlers,
                          const std::vector<Parameter>& scope) {
  const Value text = Leaf<std::string>::schema();
  const Parameter follow{"follow", formatted("Go on until the {} has ended.", noun), flag_schema()};
  const Value items = Value::map({{"type", "array"}, {"items", json_of(document).schema}});
  const Value page =
      Value::map({{"type", "object"},
                  {"required", Value::list_of({"items"})},
                  {"properties", Value::map({{"items", items}, {"continue", text}})}});
  const auto add_read = [&](const char* path, const std::string& name, const char* summary,
                            std::vector<Parameter> parameters, const Content& returns,
                            const Handler& handle) {
    if (!handle) return;
    parameters.insert(parameters.end(), scope.begin(), scope.end());
    add({.method = "GET",
         .path = formatted("/v1/{}s{}", noun, path),
         .name = name,
         .summary = replace_all(summary, "job", noun),
         .parameters = std::move(parameters),
         .returns = {returns},
         .handle = handle});
  };
  const bool of_jobs = noun == "job";
  std::vector<Parameter> filters{
      {"name", "Only those of this name.", text},
      {"phase", "Only those in this phase.", Leaf<Phase>::schema()},
      {"backend", "Only those on this backend.", Leaf<BackendKind>::schema()},
      {"label", "Only those with all of these labels: team=a,run=3.",
       matching("^([^,=]*=[^,]*(,[^,=]*=[^,]*){0,19})?$")},
      {"limit", "The size of a page; 100 by default.", integer(1, kLargestPage)},
      {"continue", "From the page before.", matching("^([0-9]{1,18}[.][a-z0-9./-]*)?$")}};
  if (of_jobs) filters.push_back({"trials", "False leaves out sweeps' trials.", flag_schema()});
  add_read("", of_jobs ? "listJobs" : "listSweeps", "List jobs, newest first", filters,
           {"application/json", page}, handlers.list);
  add_read("/{id}", of_jobs ? "getJob" : "getSweep",
           "Get a job by its id, the start of its id, or its name", {}, json_of(document),
           handlers.get);
  add_read("/{id}/logs", of_jobs ? "getLogs" : "getSweepLogs", "Read what the ranks printed",
           {follow,
            {"rank", "This rank's lines alone, with no prefix.", integer(0, kMaxRanks - 1)},
            {"tail", "Start this many lines from the end of each log.", integer(0, INT32_MAX)}},
           {"text/plain", text}, handlers.logs);
  add_read("/{id}/events", of_jobs ? "getEvents" : "getSweepEvents",
           "Read a job's events, one JSON object on each line", {follow},
           {"application/x-ndjson", json_of(type_of<Event>()).schema}, handlers.events);
  add_read("/{id}/metrics", "getMetrics",
           "Read what rank 0 has reported, one JSON object on each line", {},
           {"application/x-ndjson", json_of(type_of<MetricReport>()).schema}, handlers.metrics);
}

void JobRoutes::add_sweep_queries(const Queries& handlers, const std::vector<Parameter>& scope) {
  add_reads("sweep", type_of<Sweep>(), handlers, scope);
}

void JobRoutes::add_queries(const Queries& handlers, const std::vector<Parameter>& scope) {
  add_reads("job", type_of<TrainingJob>(), handlers, scope);
  add({.method = "PUT",
       .path = "/v1/jobs/{id}/status",
       .name = "reportStatus",
       .summary = "Report as the job's leader; an older report gets 409",
       .access = Access::Leader,
       .accepts = {json_of(type_of<LaunchReport>())},
       .status = 204,
       .handle = handlers.receive});
}

void JobRoutes::add_probes(const std::function<bool()>& is_ready,
                           const std::function<std::string()>& metrics) {
  const Content text{"text/plain", Leaf<std::string>::schema()};
  const auto add_open = [&](const char* path, const char* name, const char* summary,
                            const Content& returns, const std::function<HttpResponse()>& handle) {
    add({.method = "GET",
         .path = path,
         .name = name,
         .summary = summary,
         .access = Access::Anyone,
         .returns = {returns},
         .handle = [handle](const Call&) { return handle(); }});
  };
  add_open("/healthz", "health", "Whether the server runs", text, [] { return plain("ok\n"); });
  add_open("/readyz", "readiness", "Whether it can see its jobs", text, [is_ready] {
    return is_ready() ? plain("ok\n") : problem_response(503, "the server cannot see its jobs");
  });
  add_open("/metrics", "metrics", "Counts for Prometheus", text, [this, metrics] {
    return HttpResponse{
        200,
        {{"content-type", "text/plain; version=0.0.4"}},
        metrics() +
            metric("muster_http_requests_total", "counter", "Requests answered.", requests_) +
            metric("muster_http_errors_total", "counter", "Requests answered with an error.",
                   refusals_)};
  });
  add_open("/openapi.json", "openapi", "This document", {"application/json", Value::map()}, [this] {
    Value document = openapi_document(routes_, schemas_);
    document["components"]["securitySchemes"]["owner"]["description"] = token_doc_;
    return json_response(200, write_json(document, Layout::Indented));
  });
}

HttpResponse JobRoutes::dispatch(const Guard& guard, const HttpRequest& request) {
  HttpResponse response = muster::dispatch(routes_, guard, request);
  ++requests_;
  if (!response.ok()) ++refusals_;
  // Logs are users' text, which a browser must not take for a page.
  response.headers["x-content-type-options"] = "nosniff";
  return response;
}

JobQuery job_query_of(const Call& call) {
  JobQuery query{.name = call.parameter<std::string>("name"),
                 .phase = call.parameter<Phase>("phase"),
                 .backend = call.parameter<BackendKind>("backend"),
                 .labels = parse_selector(call.parameter<std::string>("label").value_or("")),
                 .after = page_position_of(call),
                 .with_trials = call.parameter<bool>("trials").value_or(true)};
  query.limit = call.count("limit", 1, kLargestPage).value_or(query.limit);
  return query;
}

LogQuery log_query_of(const Call& call) {
  return {call.count("rank", 0, kMaxRanks - 1), call.count("tail", 0, INT32_MAX),
          call.parameter<bool>("follow").value_or(false)};
}

HttpResponse job_response(int status, const TrainingJob& job) {
  return json_response(status, to_json(job) + "\n");
}

HttpResponse page_response(const JobPage& page) {
  const std::string next = page.next.empty() ? "" : R"(,"continue":)" + write_json(page.next);
  std::size_t size = next.size() + 16;
  for (const auto& document : page.documents) size += document.size() + 1;
  std::string body;
  body.reserve(size);
  body += R"({"items":[)";
  for (const auto& document : page.documents) body.append(document).push_back(',');
  if (!page.documents.empty()) body.pop_back();
  body.append("]").append(next).append("}\n");
  return json_response(200, std::move(body));
}

HttpResponse log_response(BodySource source) {
  return {.headers = {{"content-type", kPlainText}}, .stream = std::move(source)};
}

HttpResponse event_response(BodySource source) {
  return {.headers = {{"content-type", "application/x-ndjson"}}, .stream = std::move(source)};
}

HttpResponse directory_events(const Call& call, const JobDirectory& directory,
                              const std::function<bool()>& has_ended) {
  const bool follow = call.parameter<bool>("follow").value_or(false);
  return event_response([has_ended, follow, reader = EventReader(directory),
                         over = false]() mutable -> std::optional<std::string> {
    if (over) return std::nullopt;
    // Asked first, and even without `follow`: a look records an ending that no leader did.
    over = has_ended() || !follow;
    std::string lines;
    for (const Event& event : reader.next()) lines += to_json(event) + "\n";
    return lines;
  });
}

HttpResponse unauthorised(const std::string& fix) {
  HttpResponse refusal = problem_response(401, "the token is missing or wrong", fix);
  refusal.headers["www-authenticate"] = "Bearer";
  return refusal;
}

std::string metric(const char* name, const char* type, const char* help, std::int64_t value) {
  return formatted("# HELP {0} {1}\n# TYPE {0} {2}\n{0} {3}\n", name, help, type, value);
}

std::string jobs_metric(const std::map<std::string, std::int64_t>& count_by_phase) {
  std::string text = "# HELP muster_jobs Jobs in each phase.\n# TYPE muster_jobs gauge\n";
  for (const auto& [phase, count] : count_by_phase)
    text += formatted("muster_jobs{{phase=\"{}\"}} {}\n", phase, count);
  return text;
}

}  // namespace muster
