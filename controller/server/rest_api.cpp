#include "controller/server/rest_api.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/doc/schema.h"
#include "common/http/signature.h"
#include "controller/home/keyed_submission.h"
#include "controller/home/profile.h"
#include "controller/rerun.h"

namespace muster {
namespace {

constexpr int kLargestPage = 1000;
constexpr const char* kPlainText = "text/plain; charset=utf-8";
constexpr const char* kJsonLines = "application/x-ndjson";

Value any_text() { return Leaf<std::string>::schema(); }

Value integer(int least, int most) {
  return Value::map({{"type", "integer"}, {"minimum", least}, {"maximum", most}});
}

Value matching(const char* pattern) {
  return Value::map({{"type", "string"}, {"pattern", pattern}});
}

// A time and a job's id, perhaps with its namespace.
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

std::vector<Parameter> list_parameters(DocumentKind kind) {
  std::vector<Parameter> all{
      {"name", "Only those of this name.", any_text()},
      {"phase", "Only those in this phase.", Leaf<Phase>::schema()},
      {"backend", "Only those on this backend.", Leaf<BackendKind>::schema()},
      {"label", "Only those with all of these labels: team=a,run=3.",
       matching("^([^,=]*=[^,]*(,[^,=]*=[^,]*){0,19})?$")},
      {"limit", "The size of a page; 100 by default.", integer(1, kLargestPage)},
      {"continue", "From the page before.", matching("^([0-9]{1,18}[.][a-z0-9./-]*)?$")}};
  if (kind == DocumentKind::Job)
    all.push_back({"trials", "False leaves out sweeps' trials.", flag_schema()});
  return all;
}

ListQuery list_query_of(const Call& call) {
  ListQuery query{.name = call.parameter<std::string>("name"),
                  .phase = call.parameter<Phase>("phase"),
                  .backend = call.parameter<BackendKind>("backend"),
                  .labels = parse_selector(call.parameter<std::string>("label").value_or("")),
                  .after = page_position_of(call),
                  .with_trials = call.parameter<bool>("trials").value_or(true)};
  query.limit = call.count("limit", 1, kLargestPage).value_or(query.limit);
  return query;
}

SubmitOptions submit_options_of(const HttpRequest& request, const JobSpec& spec) {
  SubmitOptions options{.environment = servers_environment(),
                        .idempotency_key = lookup(request.headers, "idempotency-key").value_or(""),
                        .request_digest = sha256(request.body)};
  // It is stored as JSON, which would change other bytes, and the job would never be found by it.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (!std::ranges::all_of(options.idempotency_key, is_plain))
    options.idempotency_key = percent_encode(options.idempotency_key);
  for (const auto& [name, value] :
       decode_form(lookup(request.headers, kPassEnvHeader).value_or(""))) {
    if (contains(spec.pass_env, name)) options.environment[name] = value;
  }
  return options;
}

HttpResponse document_response(int status, const Document& document) {
  return json_response(status, write_json(document.encoded()) + "\n");
}

HttpResponse created(const std::function<Document()>& start) {
  try {
    const Document started = start();
    HttpResponse response = document_response(201, started);
    response.headers["location"] = collection_path(started.kind()) + "/" + started.id();
    return response;
  } catch (const KeyIsTaken& error) {
    return problem_response(422, error.what(), error.fix());
  }
}

HttpResponse rerun(Service& service, DocumentKind kind, const Call& call) {
  const Document first = service.get(kind, call.id);
  RerunRequest asked;
  Problems problems;
  if (!call.request.body.empty()) {
    const Value body = parse_json(call.request.body);
    decode(body, type_of<RerunRequest>(), &asked, Unknown::Refuse, problems);
    // In a job file a null is a field left out. Here it would start a run without its changes.
    if (const Value* set = body.find("set"); (set != nullptr ? *set : body).is(Value::Kind::Null))
      problems.push_back({"set", "expected a list, found null", "list the changes, or send {}"});
  }
  if (!problems.empty()) throw InvalidDocument(std::move(problems));
  SubmitOptions options =
      submit_options_of(call.request, with_pass_env_of_rerun(first.job_spec(), asked.set));
  options.request_digest = sha256(call.id + " " + call.request.body);
  return created([&] { return service.rerun(kind, first.id(), asked.set, options); });
}

HttpResponse page_response(const Page& page) {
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

HttpResponse stream_response(const char* media_type, BodySource source) {
  return {.headers = {{"content-type", media_type}}, .stream = std::move(source)};
}

}  // namespace

std::string collection_path(DocumentKind kind) { return formatted("/v1/{}s", noun_of(kind)); }

RestApi::RestApi(Options options) : options_(std::move(options)) {
  for (const DocumentKind kind : {DocumentKind::Job, DocumentKind::Sweep}) {
    if (!options_.is_read_only) add_commands(kind);
    add_queries(kind);
  }
  add({.method = "PUT",
       .path = "/v1/jobs/{id}/status",
       .name = "reportStatus",
       .summary = "Report as the job's leader; an older report gets 409",
       .access = Access::Leader,
       .accepts = {json_of(type_of<LaunchReport>())},
       .status = 204,
       .handle = [this](const Call& call) {
         receive(call, from_value<LaunchReport>(parse_versioned(call.request.body)));
         return HttpResponse{204};
       }});
  add_probes();
}

Content RestApi::json_of(const Type& type) {
  return {"application/json", schema_of(type, "#/components/schemas/", schemas_)};
}

Content RestApi::json_of(DocumentKind kind) {
  return json_of(kind == DocumentKind::Sweep ? type_of<Sweep>() : type_of<TrainingJob>());
}

void RestApi::add_commands(DocumentKind kind) {
  const bool of_jobs = kind == DocumentKind::Job;
  const std::string path = collection_path(kind), name = of_jobs ? "Job" : "Sweep";
  const Content document = json_of(kind);
  const Parameter key{"Idempotency-Key", "A request repeated with this key starts nothing new.",
                      any_text(), true};
  const Parameter passed{"Muster-Pass-Env", "The values of `passEnv`, as a form: A=1&B=2.",
                         any_text(), true};
  add({.method = "POST",
       .path = path,
       .name = "submit" + name,
       .summary = formatted("Start a {}", noun_of(kind)),
       .parameters = {key, passed},
       .accepts = {document, {"application/yaml", document.schema}},
       .status = 201,
       .returns = {document},
       .handle = [this, kind](const Call& call) { return submit(kind, call); }});
  add({.method = "DELETE",
       .path = path + "/{id}",
       .name = "delete" + name,
       .summary = of_jobs ? "Delete the directory of a job that has ended, by its exact id"
                          : "Delete a sweep that has ended, with its trials, by its exact id",
       .parameters = {{"checkpoints",
                       formatted("Even if {} checkpoints.", of_jobs ? "it holds" : "they hold"),
                       flag_schema()}},
       .status = 204,
       .handle = [this, kind](const Call& call) {
         service_for(call)->remove(kind, call.id, call.flag("checkpoints"));
         return HttpResponse{204};
       }});
  add({.method = "POST",
       .path = path + "/{id}/cancel",
       .name = "cancel" + name,
       .summary = of_jobs ? "Ask a job to stop" : "Ask a sweep and its trials to stop",
       .parameters = {{"force", "With no grace period.", flag_schema()}},
       .status = 202,
       .returns = {document},
       .handle = [this, kind](const Call& call) {
         return document_response(202,
                                  service_for(call)->cancel(kind, call.id, call.flag("force")));
       }});
  add({.method = "POST",
       .path = path + "/{id}/rerun",
       .name = "rerun" + name,
       .summary = formatted("Start a {} again, as a new one", noun_of(kind)),
       .parameters = {key, passed},
       .accepts = {json_of(type_of<RerunRequest>())},
       .needs_body = false,
       .status = 201,
       .returns = {document},
       .handle = [this, kind](const Call& call) { return rerun(*service_for(call), kind, call); }});
  if (of_jobs) return;
  add({.method = "POST",
       .path = path + "/{id}/resume",
       .name = "resumeSweep",
       .summary = "Go on with a sweep that is Suspended",
       .parameters = {passed},
       .status = 202,
       .returns = {document},
       .handle = [this, kind](const Call& call) {
         const auto service = service_for(call);
         const Document sweep = service->get(kind, call.id);
         const SubmitOptions options = submit_options_of(call.request, sweep.job_spec());
         return document_response(202, service->resume(sweep.id(), options));
       }});
}

HttpResponse RestApi::submit(DocumentKind kind, const Call& call) {
  const LoadOptions here{.base = fs::current_path(), .defaults = site_profile().defaults};
  const std::string& body = call.request.body;
  Loaded loaded = kind == DocumentKind::Sweep ? Loaded(load_sweep_text(body, "request", here))
                                              : load_job_text(body, "request", here);
  return created([&] {
    return service_for(call)->submit(loaded, submit_options_of(call.request, job_spec_of(loaded)));
  });
}

void RestApi::add_queries(DocumentKind kind) {
  const bool of_jobs = kind == DocumentKind::Job;
  const auto add_query = [&](const char* path, const char* name, const char* summary,
                             std::vector<Parameter> parameters, const Content& returns,
                             const std::function<HttpResponse(Service&, const Call&)>& answer) {
    parameters.insert(parameters.end(), options_.scope.begin(), options_.scope.end());
    add({.method = "GET",
         .path = collection_path(kind) + path,
         .name = name,
         .summary = replace_all(summary, "job", noun_of(kind)),
         .parameters = std::move(parameters),
         .returns = {returns},
         .handle = [this, answer](const Call& call) { return answer(*service_for(call), call); }});
  };
  const Value items = Value::map({{"type", "array"}, {"items", json_of(kind).schema}});
  const Value page =
      Value::map({{"type", "object"},
                  {"required", Value::list_of({"items"})},
                  {"properties", Value::map({{"items", items}, {"continue", any_text()}})}});
  add_query("", of_jobs ? "listJobs" : "listSweeps", "List jobs, newest first",
            list_parameters(kind), {"application/json", page},
            [kind](Service& service, const Call& call) {
              return page_response(service.page(kind, list_query_of(call)));
            });
  add_query("/{id}", of_jobs ? "getJob" : "getSweep",
            "Get a job by its id, the start of its id, or its name", {}, json_of(kind),
            [kind](Service& service, const Call& call) {
              return json_response(200, service.get_json(kind, call.id) + "\n");
            });
  const Parameter follow{"follow", formatted("Go on until the {} has ended.", noun_of(kind)),
                         flag_schema()};
  add_query("/{id}/logs", of_jobs ? "getLogs" : "getSweepLogs", "Read what the ranks printed",
            {follow,
             {"rank", "This rank's lines alone, with no prefix.", integer(0, kMaxRanks - 1)},
             {"tail", "Start this many lines from the end of each log.", integer(0, INT32_MAX)}},
            {"text/plain", any_text()}, [kind](Service& service, const Call& call) {
              const LogQuery query{call.count("rank", 0, kMaxRanks - 1),
                                   call.count("tail", 0, INT32_MAX), call.flag("follow")};
              return stream_response(kPlainText, service.logs(kind, call.id, query).lines);
            });
  if (!of_jobs && !options_.has_sweep_events) return;
  add_query(
      "/{id}/events", of_jobs ? "getEvents" : "getSweepEvents",
      "Read a job's events, one JSON object on each line", {follow},
      {kJsonLines, json_of(type_of<Event>()).schema}, [kind](Service& service, const Call& call) {
        return stream_response(kJsonLines, service.events(kind, call.id, call.flag("follow")));
      });
  if (!of_jobs) return;
  add_query("/{id}/profile", "getProfile", "Read where a job's steps go", {},
            json_of(type_of<JobProfile>()), [](Service& service, const Call& call) {
              const Document found = service.get(DocumentKind::Job, call.id);
              return json_response(200, to_json(profile_of(found.job())));
            });
  add_query("/{id}/metrics", "getMetrics",
            "Read what rank 0 has reported, one JSON object on each line", {},
            {kJsonLines, json_of(type_of<MetricReport>()).schema},
            [](Service& service, const Call& call) {
              return stream_response(kJsonLines, service.metrics(call.id));
            });
}

void RestApi::add_probes() {
  const Content text{"text/plain", any_text()};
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
  const auto ok = [] { return HttpResponse{200, {{"content-type", kPlainText}}, "ok\n"}; };
  add_open("/healthz", "health", "Whether the server runs", text, ok);
  add_open("/readyz", "readiness", "Whether it can see its jobs", text, [this, ok] {
    return is_ready() ? ok() : problem_response(503, "the server cannot see its jobs");
  });
  add_open("/metrics", "metrics", "Counts for Prometheus", text, [this] {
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
    document["components"]["securitySchemes"]["owner"]["description"] = options_.token_doc;
    return json_response(200, write_json(document, Layout::Indented));
  });
}

HttpResponse RestApi::handle(const HttpRequest& request) {
  HttpResponse response = dispatch(
      routes_, [this](const auto&... asked) { return guard(asked...); }, request);
  ++requests_;
  if (!response.ok()) ++refusals_;
  // Logs are users' text, which a browser must not take for a page.
  response.headers["x-content-type-options"] = "nosniff";
  return response;
}

Environment servers_environment() {
  Environment environment = current_environment();
  environment.erase("MUSTER_TOKEN");
  return environment;
}

HttpResponse unauthorised(const std::string& fix) {
  HttpResponse refusal = problem_response(401, "the token is missing or wrong", fix);
  refusal.headers["www-authenticate"] = "Bearer";
  return refusal;
}

bool is_from_leader(const HttpRequest& request, const std::string& token) {
  return is_signed(request, token) || same_secret(bearer_token(request), token);
}

bool has_leaders_head(const HttpRequest& head, const std::string& token) {
  return has_signed_head(head, token) || same_secret(bearer_token(head), token);
}

std::string metric(const char* name, const char* type, const char* help, std::int64_t value) {
  return formatted("# HELP {0} {1}\n# TYPE {0} {2}\n{0} {3}\n", name, help, type, value);
}

std::string jobs_metric(std::map<std::string, std::int64_t> counts) {
  for (const auto& phase : names_of(Phase{})) counts.emplace(phase, 0);
  std::string text = "# HELP muster_jobs Jobs in each phase.\n# TYPE muster_jobs gauge\n";
  for (const auto& [phase, count] : counts)
    text += formatted("muster_jobs{{phase=\"{}\"}} {}\n", phase, count);
  return text;
}

}  // namespace muster
