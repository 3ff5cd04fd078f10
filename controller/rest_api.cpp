#include "controller/rest_api.h"

#include "common/crypto.h"
#include "common/http/signature.h"
#include "common/schema.h"
#include "controller/event_reader.h"
#include "controller/log_reader.h"

namespace muster {
namespace {

constexpr int kLargestPage = 1000;
constexpr const char* kPlainText = "text/plain; charset=utf-8";

Fd claim_home(const fs::path& home) {
  make_directories(home);
  Fd lock = try_lock(home / "serve.lock");
  if (!lock) {
    throw Error(Fault::Conflict, "another `muster serve` is using " + home.string(),
                "use that one, or give this one its own MUSTER_HOME");
  }
  return lock;
}

std::string owner_token(const fs::path& home) {
  const fs::path path = owner_token_path(home);
  if (trim(read_file(path).value_or("")).empty())
    replace_file(path, random_token() + "\n", Sync::Yes);
  return read_token(path);
}

bool bears(const HttpRequest& request, const std::string& token) {
  const std::string header = lookup(request.headers, "authorization").value_or("");
  return lowercase(header).starts_with("bearer ") && same_secret(trim(header.substr(7)), token);
}

HttpResponse document(int status, const TrainingJob& job) {
  return json_response(status, to_json(job) + "\n");
}

HttpResponse plain(std::string text) {
  return {200, {{"content-type", kPlainText}}, std::move(text)};
}

Value integer(int least, int most) {
  return Value::map({{"type", "integer"}, {"minimum", least}, {"maximum", most}});
}

Labels parse_selector(const std::string& selector) {
  Labels labels;
  for (const auto& pair : split(selector, ',')) {
    const auto equals = pair.find('=');
    if (equals == std::string::npos || labels.size() >= 20) {
      throw Error(Fault::Usage, "`label` is not a list of up to 20 pairs", "write team=a,run=3");
    }
    labels[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return labels;
}

}  // namespace

fs::path owner_token_path(const fs::path& home) { return home / "token"; }

RestApi::RestApi(Controller& controller)
    : controller_(controller),
      only_server_(claim_home(controller.store().home())),
      token_(owner_token(controller.store().home())),
      index_(controller) {
  add_job_routes();
  add_stream_routes();
  add_service_routes();
}

void RestApi::set_own_url(std::string url) {
  const std::lock_guard lock(url_mutex_);
  own_url_ = std::move(url);
}

HttpResponse RestApi::handle(const HttpRequest& request) {
  HttpResponse response = dispatch(
      routes_,
      [this](const auto& asked, Access access, const auto& id) { return guard(asked, access, id); },
      request);
  ++requests_;
  if (!response.ok()) ++refusals_;
  // Logs are users' text, which a browser must not take for a page.
  response.headers["x-content-type-options"] = "nosniff";
  return response;
}

std::optional<HttpResponse> RestApi::guard(const HttpRequest& request, Access access,
                                           const std::string& id) const {
  if (access == Access::Anyone) return std::nullopt;
  const bool is_owner = bears(request, token_);
  if (access == Access::Owner && is_owner) return std::nullopt;
  if (is_owner) return problem_response(403, "only a job's leader writes its status");
  if (access == Access::Leader) {
    try {
      const std::string token = read_token(controller_.store().directory(id).token());
      if (is_signed(request, token) || bears(request, token)) return std::nullopt;
    } catch (const Error&) {
      // A stranger does not learn whether the job exists.
    }
  }
  HttpResponse refusal = problem_response(
      401, "the token is missing or wrong",
      access == Access::Owner ? "send `Authorization: Bearer` with the server's $MUSTER_HOME/token"
                              : "use the job's own token");
  refusal.headers["www-authenticate"] = "Bearer";
  return refusal;
}

Content RestApi::json_of(const Type& type) {
  return {"application/json", schema_of(type, "#/components/schemas/", schemas_)};
}

void RestApi::add_job_routes() {
  const Content job = json_of(type_of<TrainingJob>());
  const Value text = Leaf<std::string>::schema();
  const Value page = Value::map(
      {{"type", "object"},
       {"required", Value::list_of({"items"})},
       {"properties", Value::map({{"items", json_of(type_of<std::vector<TrainingJob>>()).schema},
                                  {"continue", text}})}});
  const auto resolved = [this](const Call& call) { return controller_.store().resolve(call.id); };
  routes_.insert(
      routes_.end(),
      {{.method = "POST",
        .path = "/v1/jobs",
        .name = "submitJob",
        .summary = "Start a job",
        .parameters = {{"Idempotency-Key", "A request repeated with this key starts nothing new.",
                        text, true},
                       {"Muster-Pass-Env", "The values of `passEnv`, as a form: A=1&B=2.", text,
                        true}},
        .accepts = {job, {"application/yaml", job.schema}},
        .status = 201,
        .returns = {job},
        .handle = [this](const Call& call) { return submit(call); }},
       {.method = "GET",
        .path = "/v1/jobs",
        .name = "listJobs",
        .summary = "List jobs, newest first",
        .parameters = {{"name", "Only jobs of this name.", text},
                       {"phase", "Only jobs in this phase.", Leaf<Phase>::schema()},
                       {"backend", "Only jobs on this backend.", Leaf<BackendKind>::schema()},
                       {"label", "Only jobs with all of these labels: team=a,run=3.", text},
                       {"limit", "The size of a page; 100 by default.", integer(1, kLargestPage)},
                       {"continue", "From the page before.", text}},
        .returns = {{"application/json", page}},
        .handle = [this](const Call& call) { return list(call); }},
       {.method = "GET",
        .path = "/v1/jobs/{id}",
        .name = "getJob",
        .summary = "Get a job by its id, the start of its id, or its name",
        .returns = {job},
        .handle =
            [=, this](const Call& call) { return document(200, controller_.get(resolved(call))); }},
       {.method = "DELETE",
        .path = "/v1/jobs/{id}",
        .name = "deleteJob",
        .summary = "Delete the directory of a job that has ended, by its exact id",
        .status = 204,
        .handle =
            [this](const Call& call) {
              controller_.remove(call.id);
              return HttpResponse{204};
            }},
       {.method = "POST",
        .path = "/v1/jobs/{id}/cancel",
        .name = "cancelJob",
        .summary = "Ask a job to stop",
        .parameters = {{"force", "With no grace period.", Leaf<bool>::schema()}},
        .status = 202,
        .returns = {job},
        .handle =
            [=, this](const Call& call) {
              const bool force = call.parameter<bool>("force").value_or(false);
              return document(202, controller_.cancel(resolved(call), force));
            }},
       {.method = "PUT",
        .path = "/v1/jobs/{id}/status",
        .name = "reportStatus",
        .summary = "Report as the job's leader; an older report gets 409",
        .access = Access::Leader,
        .accepts = {json_of(type_of<LaunchReport>())},
        .status = 204,
        .handle = [this](const Call& call) {
          controller_.receive(call.id,
                              from_value<LaunchReport>(parse_versioned(call.request.body)));
          return HttpResponse{204};
        }}});
}

void RestApi::add_stream_routes() {
  const Parameter follow{"follow", "Go on until the job has ended.", Leaf<bool>::schema()};
  routes_.insert(routes_.end(),
                 {{.method = "GET",
                   .path = "/v1/jobs/{id}/logs",
                   .name = "getLogs",
                   .summary = "Read what the ranks printed",
                   .parameters = {follow,
                                  {"rank", "This rank's lines alone, with no prefix.",
                                   integer(0, kMaxRanks - 1)},
                                  {"tail", "Start this many lines from the end of each log.",
                                   integer(0, INT32_MAX)}},
                   .returns = {{"text/plain", Leaf<std::string>::schema()}},
                   .handle = [this](const Call& call) { return logs(call); }},
                  {.method = "GET",
                   .path = "/v1/jobs/{id}/events",
                   .name = "getEvents",
                   .summary = "Read a job's events, one JSON object on each line",
                   .parameters = {follow},
                   .returns = {{"application/x-ndjson", json_of(type_of<Event>()).schema}},
                   .handle = [this](const Call& call) { return events(call); }}});
}

void RestApi::add_service_routes() {
  const Content text{"text/plain", Leaf<std::string>::schema()};
  const auto add = [&](const char* path, const char* name, const char* summary,
                       const Content& returns, const std::function<HttpResponse()>& handle) {
    routes_.push_back({.method = "GET",
                       .path = path,
                       .name = name,
                       .summary = summary,
                       .access = Access::Anyone,
                       .returns = {returns},
                       .handle = [handle](const Call&) { return handle(); }});
  };
  add("/healthz", "health", "Whether the server runs", text, [] { return plain("ok\n"); });
  add("/readyz", "readiness", "Whether it can reach its home", text, [this] {
    return is_folder(controller_.store().home())
               ? plain("ok\n")
               : problem_response(503, "the server's home is gone");
  });
  add("/metrics", "metrics", "Counts for Prometheus", text, [this] { return metrics(); });
  add("/openapi.json", "openapi", "This document", {"application/json", Value::map()}, [this] {
    return json_response(200, write_json(openapi_document(routes_, schemas_), Layout::Indented));
  });
}

HttpResponse RestApi::submit(const Call& call) {
  const HttpRequest& request = call.request;
  SubmitOptions options{.environment = current_environment(),
                        .idempotency_key = lookup(request.headers, "idempotency-key").value_or(""),
                        .request_digest = sha256(request.body)};
  options.environment.erase("MUSTER_TOKEN");
  {
    const std::lock_guard lock(url_mutex_);
    options.controller_url = own_url_;
  }
  const LoadedJob loaded = load_job_text(
      request.body, "request", {.base = fs::current_path(), .defaults = site_profile().defaults});
  for (const auto& [name, value] :
       decode_form(lookup(request.headers, kPassEnvHeader).value_or(""))) {
    if (contains(loaded.job.spec.pass_env, name)) options.environment[name] = value;
  }

  std::unique_lock turn(keyed_submission_, std::defer_lock);
  std::optional<std::string> earlier;
  if (!options.idempotency_key.empty()) {
    turn.lock();
    earlier = index_.find_by_idempotency_key(options.idempotency_key);
  }
  if (earlier && controller_.store().record(*earlier).request_digest != options.request_digest) {
    return problem_response(
        422, formatted("this Idempotency-Key started {} with another body", *earlier),
        "use a new key for each different job");
  }
  const TrainingJob job = earlier ? controller_.get(*earlier) : controller_.submit(loaded, options);
  HttpResponse response = document(201, job);
  response.headers["location"] = "/v1/jobs/" + job.status->id;
  return response;
}

HttpResponse RestApi::list(const Call& call) {
  JobQuery query{.name = call.parameter<std::string>("name"),
                 .phase = call.parameter<Phase>("phase"),
                 .backend = call.parameter<BackendKind>("backend"),
                 .labels = parse_selector(call.parameter<std::string>("label").value_or("")),
                 .after = call.parameter<std::string>("continue").value_or("")};
  query.limit = call.count("limit", 1, kLargestPage).value_or(query.limit);
  const JobPage page = index_.list(query);
  const std::string next = page.next.empty() ? "" : R"(,"continue":)" + write_json(page.next);
  return json_response(200, R"({"items":[)" + join(page.documents, ",") + "]" + next + "}\n");
}

HttpResponse RestApi::logs(const Call& call) {
  const LogQuery query{call.count("rank", 0, kMaxRanks - 1), call.count("tail", 0, INT32_MAX),
                       call.parameter<bool>("follow").value_or(false)};
  auto reader = std::make_shared<LogReader>(
      read_logs(controller_, controller_.store().resolve(call.id), query));
  return {.headers = {{"content-type", kPlainText}}, .stream = [reader] { return reader->next(); }};
}

HttpResponse RestApi::events(const Call& call) {
  const std::string id = controller_.store().resolve(call.id);
  const bool follow = call.parameter<bool>("follow").value_or(false);
  BodySource source = [this, id, follow, reader = EventReader(controller_.store().directory(id)),
                       over = false]() mutable -> std::optional<std::string> {
    if (over) return std::nullopt;
    // Asked first, and even without `follow`: looking at a job records an ending that no leader
    // did.
    over = is_final(controller_.get(id).status->phase) || !follow;
    std::string lines;
    for (const Event& event : reader.next()) lines += to_json(event) + "\n";
    return lines;
  };
  return {.headers = {{"content-type", "application/x-ndjson"}}, .stream = std::move(source)};
}

HttpResponse RestApi::metrics() {
  std::string text = "# HELP muster_jobs Jobs in each phase.\n# TYPE muster_jobs gauge\n";
  for (const auto& [phase, count] : index_.count_by_phase()) {
    text += formatted("muster_jobs{{phase=\"{}\"}} {}\n", phase, count);
  }
  const auto counter = [&](const char* name, const char* help, std::int64_t value) {
    text += formatted("# HELP {0} {1}\n# TYPE {0} counter\n{0} {2}\n", name, help, value);
  };
  counter("muster_http_requests_total", "Requests answered.", requests_);
  counter("muster_http_errors_total", "Requests answered with an error.", refusals_);
  return {200, {{"content-type", "text/plain; version=0.0.4"}}, text};
}

}  // namespace muster
