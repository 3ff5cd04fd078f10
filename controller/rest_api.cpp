#include "controller/rest_api.h"

#include "common/crypto.h"
#include "common/http/signature.h"
#include "controller/event_reader.h"
#include "controller/log_reader.h"

namespace muster {
namespace {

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
  return same_secret(bearer_token(request), token);
}

}  // namespace

fs::path owner_token_path(const fs::path& home) { return home / "token"; }

RestApi::RestApi(Controller& controller)
    : controller_(controller),
      only_server_(claim_home(controller.store().home())),
      token_(owner_token(controller.store().home())),
      index_(controller) {
  add_commands();
  routes_.add_queries(
      {.list = [this](const Call& call) { return page_response(index_.list(job_query_of(call))); },
       .get =
           [this](const Call& call) {
             return job_response(200, controller_.get(controller_.store().resolve(call.id)));
           },
       .logs = [this](const Call& call) { return logs(call); },
       .events = [this](const Call& call) { return events(call); },
       .receive =
           [this](const Call& call) {
             controller_.receive(call.id,
                                 from_value<LaunchReport>(parse_versioned(call.request.body)));
             return HttpResponse{204};
           }});
  routes_.add_probes([this] { return is_folder(controller_.store().home()); },
                     [this] { return jobs_metric(index_.count_by_phase()); });
}

void RestApi::set_own_url(std::string url) {
  const std::lock_guard lock(url_mutex_);
  own_url_ = std::move(url);
}

HttpResponse RestApi::handle(const HttpRequest& request) {
  return routes_.dispatch(
      [this](const auto& asked, Access access, const auto& id) { return guard(asked, access, id); },
      request);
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
  return unauthorised(access == Access::Owner
                          ? "send `Authorization: Bearer` with the server's $MUSTER_HOME/token"
                          : "use the job's own token");
}

void RestApi::add_commands() {
  const Content job = routes_.json_of(type_of<TrainingJob>());
  const Value text = Leaf<std::string>::schema();
  routes_.add({.method = "POST",
               .path = "/v1/jobs",
               .name = "submitJob",
               .summary = "Start a job",
               .parameters = {{"Idempotency-Key",
                               "A request repeated with this key starts nothing new.", text, true},
                              {"Muster-Pass-Env", "The values of `passEnv`, as a form: A=1&B=2.",
                               text, true}},
               .accepts = {job, {"application/yaml", job.schema}},
               .status = 201,
               .returns = {job},
               .handle = [this](const Call& call) { return submit(call); }});
  routes_.add({.method = "DELETE",
               .path = "/v1/jobs/{id}",
               .name = "deleteJob",
               .summary = "Delete the directory of a job that has ended, by its exact id",
               .status = 204,
               .handle = [this](const Call& call) {
                 controller_.remove(call.id);
                 return HttpResponse{204};
               }});
  routes_.add({.method = "POST",
               .path = "/v1/jobs/{id}/cancel",
               .name = "cancelJob",
               .summary = "Ask a job to stop",
               .parameters = {{"force", "With no grace period.", Leaf<bool>::schema()}},
               .status = 202,
               .returns = {job},
               .handle = [this](const Call& call) {
                 const bool force = call.parameter<bool>("force").value_or(false);
                 return job_response(
                     202, controller_.cancel(controller_.store().resolve(call.id), force));
               }});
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
  HttpResponse response = job_response(201, job);
  response.headers["location"] = "/v1/jobs/" + job.status->id;
  return response;
}

HttpResponse RestApi::logs(const Call& call) {
  auto reader = std::make_shared<LogReader>(
      read_logs(controller_, controller_.store().resolve(call.id), log_query_of(call)));
  return log_response([reader] { return reader->next(); });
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
  return event_response(std::move(source));
}

}  // namespace muster
