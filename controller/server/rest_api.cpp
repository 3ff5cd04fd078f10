#include "controller/server/rest_api.h"

#include <algorithm>

#include "common/command_line.h"
#include "common/crypto.h"
#include "common/http/signature.h"
#include "common/os/folder_sync.h"
#include "controller/home/keyed_submission.h"
#include "controller/home/log_reader.h"
#include "store/metric_reader.h"
#include "store/private_home.h"

namespace muster {
namespace {

Fd claim_home(const fs::path& home) {
  make_lasting_directories(home);
  check_private(home);
  Fd lock = try_lock(home / "serve.lock");
  if (!lock) {
    throw Error(ErrorKind::Conflict, "another `muster serve` is using " + home.string(),
                "use that one, or give this one its own MUSTER_HOME");
  }
  return lock;
}

// A home from an earlier release has none, and may have no room for one.
std::optional<std::string> read_only_token(const fs::path& home) {
  try {
    return private_token(home / "read-token");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::System) throw;
    print_error(formatted("muster: there is no read-only token: {}\n", error.what()));
    return std::nullopt;
  }
}

bool bears(const HttpRequest& request, const std::string& token) {
  return same_secret(bearer_token(request), token);
}

}  // namespace

fs::path owner_token_path(const fs::path& home) { return home / "token"; }

RestApi::RestApi(Controller& controller)
    : controller_(controller),
      only_server_(claim_home(controller.store().home())),
      token_(private_token(owner_token_path(controller.store().home()))),
      read_token_(read_only_token(controller.store().home())),
      index_(controller) {
  controller.store().clear_drafts();
  add_commands();
  routes_.add_queries(
      {.list = [this](const Call& call) { return page_response(index_.list(job_query_of(call))); },
       .get =
           [this](const Call& call) {
             return json_response(200, documents_.get(resolve(call.id)) + "\n");
           },
       .logs = [this](const Call& call) { return logs(call); },
       .events = [this](const Call& call) { return events(call); },
       .receive =
           [this](const Call& call) {
             controller_.receive(call.id,
                                 from_value<LaunchReport>(parse_versioned(call.request.body)));
             return HttpResponse{204};
           },
       .metrics =
           [this](const Call& call) {
             const std::string id = resolve(call.id);
             controller_.get(id);  // Over ssh, a look brings the history here.
             return event_response([reader = MetricReader(controller_.store().directory(
                                        id))]() mutable { return reader.next(); });
           }});
  sweeps_.emplace(controller, routes_);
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

bool RestApi::vouches_for(const HttpRequest& head) const {
  if (bears(head, token_)) return true;
  const Strings path = head.path();
  if (path.size() != 4) return false;
  const std::string token = read_token(controller_.store().directory(path[2]).token());
  return has_signed_head(head, token) || bears(head, token);
}

// The store would read every job of that name.
std::string RestApi::resolve(const std::string& reference) {
  if (is_job_id(reference) && is_folder(controller_.store().jobs() / reference)) return reference;
  if (auto id = index_.latest_named(reference)) return std::move(*id);
  return controller_.store().resolve(reference);
}

std::optional<HttpResponse> RestApi::guard(const HttpRequest& request, Access access,
                                           const std::string& id) const {
  if (access == Access::Anyone) return std::nullopt;
  const bool is_owner = bears(request, token_);
  if (access == Access::Owner && is_owner) return std::nullopt;
  if (is_owner) return problem_response(403, "only a job's leader writes its status");
  if (read_token_ && bears(request, *read_token_)) {
    if (access == Access::Owner && (request.method == "GET" || request.method == "HEAD"))
      return std::nullopt;
    return problem_response(403, "this token may only read",
                            "use the one in the server's $MUSTER_HOME/token");
  }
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
  routes_.add({.method = "POST",
               .path = "/v1/jobs",
               .name = "submitJob",
               .summary = "Start a job",
               .parameters = submit_parameters(),
               .accepts = {job, {"application/yaml", job.schema}},
               .status = 201,
               .returns = {job},
               .handle = [this](const Call& call) { return submit(call); }});
  routes_.add({.method = "DELETE",
               .path = "/v1/jobs/{id}",
               .name = "deleteJob",
               .summary = "Delete the directory of a job that has ended, by its exact id",
               .parameters = {{"checkpoints", "Even if it holds checkpoints.", flag_schema()}},
               .status = 204,
               .handle = [this](const Call& call) {
                 if (!call.parameter<bool>("checkpoints").value_or(false))
                   controller_.require_no_checkpoints(call.id);
                 controller_.remove(call.id);
                 return HttpResponse{204};
               }});
  routes_.add({.method = "POST",
               .path = "/v1/jobs/{id}/cancel",
               .name = "cancelJob",
               .summary = "Ask a job to stop",
               .parameters = {{"force", "With no grace period.", flag_schema()}},
               .status = 202,
               .returns = {job},
               .handle = [this](const Call& call) {
                 const bool force = call.parameter<bool>("force").value_or(false);
                 return job_response(202, controller_.cancel(resolve(call.id), force));
               }});
}

HttpResponse RestApi::submit(const Call& call) {
  const LoadedJob loaded = load_job_text(call.request.body, "request", servers_load_options());
  SubmitOptions options = submit_options_of(call.request, loaded.job.spec);
  {
    const std::lock_guard lock(url_mutex_);
    options.controller_url = own_url_;
  }
  TrainingJob job;
  if (const std::string& key = options.idempotency_key; key.empty()) {
    job = controller_.submit(loaded, options);
  } else {
    const std::lock_guard turn(
        keyed_submissions_[std::hash<std::string>()(key) % keyed_submissions_.size()]);
    try {
      job = submit_once(controller_, loaded, options, index_.find_by_idempotency_key(key));
    } catch (const KeyIsTaken& error) {
      return problem_response(422, error.what(), error.fix());
    }
  }
  HttpResponse response = job_response(201, job);
  response.headers["location"] = "/v1/jobs/" + job.status->id;
  return response;
}

HttpResponse RestApi::logs(const Call& call) {
  auto reader =
      std::make_shared<LogReader>(read_logs(controller_, resolve(call.id), log_query_of(call)));
  return log_response([reader] { return reader->next(); });
}

HttpResponse RestApi::events(const Call& call) {
  const std::string id = resolve(call.id);
  return directory_events(call, controller_.store().directory(id),
                          [this, id] { return is_final(controller_.get(id).status->phase); });
}

}  // namespace muster
