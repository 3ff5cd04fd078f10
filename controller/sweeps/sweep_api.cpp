#include "controller/sweeps/sweep_api.h"

#include "common/command_line.h"
#include "controller/home/keyed_submission.h"
#include "controller/server/submit_request.h"

namespace muster {
namespace {

HttpResponse sweep_response(int status, const Sweep& sweep) {
  return json_response(status, to_json(sweep) + "\n");
}

}  // namespace

SweepApi::SweepApi(Controller& controller, JobRoutes& routes)
    : sweeps_(controller, site_profile()) {
  add_commands(routes);
  routes.add_sweep_queries(
      {.list =
           [this](const Call& call) {
             return page_response(page_of(sweeps_.list(), job_query_of(call)));
           },
       .get = [this](const Call& call) { return sweep_response(200, sweeps_.get(resolve(call))); },
       .logs =
           [this](const Call& call) {
             auto reader =
                 std::make_shared<SweepLogs>(sweeps_.logs(resolve(call), log_query_of(call)));
             return log_response([reader] { return reader->next(); });
           },
       .events =
           [this](const Call& call) {
             const std::string id = resolve(call);
             return directory_events(call, sweeps_.store().directory(id), [this, id] {
               return is_final(sweeps_.get(id).status->phase);
             });
           }});
  resume_own();
}

// Others had their submitter's environment, which is not the server's.
void SweepApi::resume_own() {
  for (const auto& id : sweeps_.store().ids()) {
    try {
      if (!sweeps_.store().record(id).request_digest.empty())
        sweeps_.resume(id, {.environment = servers_environment()});
    } catch (const std::exception& error) {
      print_error("muster: " + explain(error) + "\n");
    }
  }
}

void SweepApi::add_commands(JobRoutes& routes) {
  const Content sweep = routes.json_of(type_of<Sweep>());
  routes.add({.method = "POST",
              .path = "/v1/sweeps",
              .name = "submitSweep",
              .summary = "Start a sweep",
              .parameters = submit_parameters(),
              .accepts = {sweep, {"application/yaml", sweep.schema}},
              .status = 201,
              .returns = {sweep},
              .handle = [this](const Call& call) { return submit(call); }});
  routes.add({.method = "DELETE",
              .path = "/v1/sweeps/{id}",
              .name = "deleteSweep",
              .summary = "Delete a sweep that has ended, with its trials, by its exact id",
              .parameters = {{"checkpoints", "Even if they hold checkpoints.", flag_schema()}},
              .status = 204,
              .handle = [this](const Call& call) {
                sweeps_.remove(call.id, call.parameter<bool>("checkpoints").value_or(false));
                return HttpResponse{204};
              }});
  routes.add({.method = "POST",
              .path = "/v1/sweeps/{id}/cancel",
              .name = "cancelSweep",
              .summary = "Ask a sweep and its trials to stop",
              .parameters = {{"force", "With no grace period.", flag_schema()}},
              .status = 202,
              .returns = {sweep},
              .handle = [this](const Call& call) {
                return sweep_response(
                    202,
                    sweeps_.cancel(resolve(call), call.parameter<bool>("force").value_or(false)));
              }});
  routes.add({.method = "POST",
              .path = "/v1/sweeps/{id}/resume",
              .name = "resumeSweep",
              .summary = "Go on with a sweep that is Suspended",
              .parameters = {submit_parameters().back()},
              .status = 202,
              .returns = {sweep},
              .handle = [this](const Call& call) {
                const std::string id = resolve(call);
                return sweep_response(
                    202,
                    sweeps_.resume(
                        id, submit_options_of(call.request, sweeps_.store().record(id).job.spec)));
              }});
}

HttpResponse SweepApi::submit(const Call& call) {
  const LoadedSweep loaded = load_sweep_text(call.request.body, "request", servers_load_options());
  const SubmitOptions options = submit_options_of(call.request, loaded.sweep.spec.job);
  std::optional<Sweep> sweep;
  const std::lock_guard turn(keyed_submission_);
  for (const auto& id : options.idempotency_key.empty() ? Strings{} : sweeps_.store().ids()) {
    JobRecord earlier;
    try {
      earlier = sweeps_.store().record(id);
    } catch (const Error&) {
      continue;  // A damaged sweep harms no other.
    }
    if (earlier.idempotency_key != options.idempotency_key) continue;
    if (earlier.request_digest != options.request_digest) {
      const KeyIsTaken refusal(id);
      return problem_response(422, refusal.what(), refusal.fix());
    }
    sweep = sweeps_.resume(id, options);
  }
  if (!sweep) sweep = sweeps_.submit(loaded, options);
  HttpResponse response = sweep_response(201, *sweep);
  response.headers["location"] = "/v1/sweeps/" + sweep->status->id;
  return response;
}

}  // namespace muster
