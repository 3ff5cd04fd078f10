#include "controller/operator/operator_api.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/http/signature.h"
#include "controller/home/masking.h"
#include "controller/operator/pod_logs.h"
#include "controller/operator/status_events.h"
#include "controller/sweeps/sweep_logs.h"

namespace muster {
namespace {

constexpr Duration kEventsEvery = 1s;

std::string key_of(const JobResource& job) { return job.name_space() + "/" + job.status().id; }

Error forbidden(const Permission& permission) {
  return {ErrorKind::Forbidden,
          formatted("you may not {} {}{} in {}", permission.verb, permission.resource,
                    permission.subresource.empty() ? "" : "/" + permission.subresource,
                    permission.name_space.empty() ? "any namespace that has jobs"
                                                  : permission.name_space),
          "ask for the `view` role there"};
}

}  // namespace

OperatorApi::OperatorApi(OperatorParts& parts)
    : parts_(parts),
      callers_(*parts.api),
      routes_("A Kubernetes token, such as `kubectl create token` makes.") {
  const std::vector<Parameter> scope{
      {"namespace", "Only those in this namespace.", Leaf<std::string>::schema()}};
  add_sweep_queries(scope);
  routes_.add_queries(
      {.list = [this](const Call& call) { return list(call); },
       .get = [this](const Call& call) { return job_response(200, masked(resolve(call).job)); },
       .logs = [this](const Call& call) { return logs(call); },
       .events = [this](const Call& call) { return events(call); },
       .receive = [this](const Call& call) { return receive(call); },
       .metrics =
           [this](const Call& call) {
             std::string lines;
             const JobResource job = resolve(call);
             for (const auto& report : job.status().history) lines += to_json(report) + "\n";
             return HttpResponse{200, event_response({}).headers, lines};
           }},
      scope);
  routes_.add({.method = "GET",
               .path = "/v1/jobs/{id}/leader",
               .name = "findLeader",
               .summary = "For the agents of a hostNetwork job: its leader's launch and port",
               .access = Access::Leader,
               .returns = {{"application/json", Value::map()}},
               .handle = [this](const Call& call) { return leader(call); }});
  routes_.add_probes([this] { return parts_.cache.is_complete(); }, [this] { return metrics(); });
}

void OperatorApi::add_sweep_queries(const std::vector<Parameter>& scope) {
  const auto list = [this](const Call& call) {
    std::vector<Sweep> sweeps;
    for (auto& it : visible_sweeps(call, "list")) sweeps.push_back(masked(std::move(it.sweep)));
    return page_response(page_of(sweeps, job_query_of(call)));
  };
  const auto get = [this](const Call& call) {
    return json_response(
        200, to_json(masked(resolve_among(visible_sweeps(call, "get"), call.id).sweep)) + "\n");
  };
  const auto logs = [this](const Call& call) {
    const SweepResource found = resolve_among(visible_sweeps(call, "get"), call.id);
    require(call, {"get", found.name_space(), "", "pods", "log"});
    const LogQuery query = log_query_of(call);
    const auto look = [this, found] {
      const auto current = parts_.sweeps.sweep(found.name_space() + "/" + found.name());
      if (!current) throw Error(ErrorKind::NotFound, "the sweep has been deleted");
      return current->status();
    };
    const auto open = [this, query, name_space = found.name_space()](const std::string& name) {
      const auto job = parts_.api->get(kJobs.path(name_space, name));
      if (!job) throw Error(ErrorKind::NotFound, name + " has been deleted");
      return logs_of(JobResource::from(*job), query);
    };
    return log_response([reader = std::make_shared<SweepLogs>(query.follow, look, open)] {
      return reader->next();
    });
  };
  routes_.add_sweep_queries({.list = list, .get = get, .logs = logs}, scope);
}

std::vector<SweepResource> OperatorApi::visible_sweeps(const Call& call, const char* verb) {
  std::vector<SweepResource> sweeps;
  for (const auto& key : visible(call, verb, kSweeps)) {
    if (auto sweep = parts_.sweeps.sweep(key)) sweeps.push_back(std::move(*sweep));
  }
  return sweeps;
}

HttpResponse OperatorApi::handle(const HttpRequest& request) {
  return routes_.dispatch(
      [this](const auto& asked, Access access, const auto& id) { return guard(asked, access, id); },
      request);
}

bool OperatorApi::vouches_for(const HttpRequest& head) const {
  const Strings path = head.path();
  if (path.size() != 4) return false;
  return std::ranges::any_of(parts_.cache.keys_of(path[2]), [&](const std::string& key) {
    const auto job = parts_.cache.job(key);
    if (!job) return false;
    const std::string token = parts_.reconciler.token_of(*job);
    return has_signed_head(head, token) || same_secret(bearer_token(head), token);
  });
}

std::optional<HttpResponse> OperatorApi::guard(const HttpRequest& request, Access access,
                                               const std::string& id) {
  if (access == Access::Anyone) return std::nullopt;
  if (!parts_.cache.is_complete() || (access == Access::Leader && !parts_.election.is_leading())) {
    // On a new connection, the Service may choose the replica that acts.
    HttpResponse elsewhere = problem_response(503, "this replica is starting, or standing by");
    elsewhere.headers["connection"] = "close";
    return elsewhere;
  }
  if (access == Access::Leader ? signer(request, id).has_value() : callers_.is_known(request))
    return std::nullopt;
  return unauthorised(access == Access::Leader
                          ? "use the job's own token"
                          : "send `Authorization: Bearer` with a Kubernetes token");
}

std::optional<std::pair<std::string, JobResource>> OperatorApi::signer(
    const HttpRequest& request, const std::string& id) const {
  for (const auto& key : parts_.cache.keys_of(id)) {
    auto job = parts_.cache.job(key);
    if (!job) continue;
    const std::string token = parts_.reconciler.token_of(*job);
    if (is_signed(request, token) || same_secret(bearer_token(request), token))
      return std::pair(key, std::move(*job));
  }
  return std::nullopt;
}

void OperatorApi::require(const Call& call, const Permission& permission) {
  if (!callers_.may(call.request, permission)) throw forbidden(permission);
}

Strings OperatorApi::visible(const Call& call, const char* verb, const Resource& kind) {
  const std::string only = call.parameter<std::string>("namespace").value_or("");
  const auto in = [&](const std::string& name_space) {
    return Permission{.verb = verb, .name_space = name_space, .resource = kind.plural};
  };
  Strings keys =
      std::string_view(kind.plural) == kSweeps.plural ? parts_.sweeps.keys() : parts_.cache.keys();
  if (!only.empty()) {
    require(call, in(only));
    std::erase_if(keys, [&](const std::string& key) { return !key.starts_with(only + "/"); });
  } else if (!callers_.may(call.request, in(""))) {
    std::erase_if(keys, [&](const std::string& key) {
      return !callers_.may(call.request, in(key.substr(0, key.find('/'))));
    });
    if (keys.empty()) throw forbidden(in(""));
  }
  return keys;
}

JobResource OperatorApi::resolve(const Call& call) {
  // An id starts with its job's name, so most jobs need not be read.
  const std::string stem = job_name_from(call.id.substr(0, call.id.rfind('-')));
  std::vector<JobResource> candidates;
  for (const auto& key : visible(call, "get")) {
    if (!key.substr(key.find('/') + 1).starts_with(stem)) continue;
    if (auto job = parts_.cache.job(key)) candidates.push_back(std::move(*job));
  }
  return resolve_among(std::move(candidates), call.id);
}

HttpResponse OperatorApi::list(const Call& call) {
  PageBuilder page(job_query_of(call));
  for (const auto& key : visible(call, "list")) {
    const auto job = parts_.cache.job(key);
    if (!job || !page.wants(job->job.metadata, job->status().phase, job->job.spec.backend))
      continue;
    page.add(job->status().submit_time, key, to_json(masked(job->job)));
  }
  return page_response(page.finish());
}

BodySource OperatorApi::logs_of(const JobResource& job, const LogQuery& query) {
  auto reader = std::make_shared<PodLogs>(parts_.api, job, query, [this, key = key_of(job)] {
    const auto current = parts_.cache.job(key);
    return PodLogs::Look{parts_.cache.pods(key), !current || is_final(current->status().phase)};
  });
  return [reader] { return reader->next(); };
}

HttpResponse OperatorApi::logs(const Call& call) {
  const JobResource job = resolve(call);
  require(call, {"get", job.name_space(), "", "pods", "log"});
  return log_response(logs_of(job, log_query_of(call)));
}

HttpResponse OperatorApi::events(const Call& call) {
  const JobResource job = resolve(call);
  require(call, {"list", job.name_space(), "", "events"});
  const bool follow = call.parameter<bool>("follow").value_or(false);
  // The last event is written just after the status that ends the job, so one more look follows.
  return event_response([this, job, seen = std::set<std::string>(), next_look = now(),
                         looks_left = follow ? 2 : 1,
                         follow]() mutable -> std::optional<std::string> {
    if (looks_left == 0) return std::nullopt;
    if (now() < next_look) return "";
    next_look = now() + kEventsEvery;
    const auto current = parts_.cache.job(key_of(job));
    if (!follow || !current || is_final(current->status().phase)) --looks_left;
    std::string lines;
    parts_.api->list(kEvents.path(job.name_space()),
                     {{"fieldSelector", "involvedObject.uid=" + job.uid}}, [&](const Value& event) {
                       if (seen.insert(event.get("metadata").get("name").text).second)
                         lines += to_json(read_event(event)) + "\n";
                     });
    return lines;
  });
}

HttpResponse OperatorApi::receive(const Call& call) {
  const auto found = signer(call.request, call.id);
  if (!found) throw Error(ErrorKind::NotFound, "the job has been deleted");
  parts_.reconciler.receive(found->first, found->second,
                            from_value<LaunchReport>(parse_versioned(call.request.body)));
  parts_.queue.add(found->first);
  return {204};
}

HttpResponse OperatorApi::leader(const Call& call) {
  const auto found = signer(call.request, call.id);
  const auto report = found ? parts_.reconciler.last_report(found->first) : std::nullopt;
  if (!report || !report->leader_port)
    throw Error(ErrorKind::NotFound, "the leader has not reported yet");
  return json_response(
      200, write_json(Value::map({{"launch", report->launch}, {"port", *report->leader_port}})));
}

std::string OperatorApi::metrics() const {
  return jobs_metric(parts_.cache.count_by_phase()) +
         metric("muster_operator_leading", "gauge", "Whether this replica acts.",
                parts_.election.is_leading() ? 1 : 0) +
         metric("muster_operator_queue_depth", "gauge", "Jobs that are due to be looked at.",
                static_cast<std::int64_t>(parts_.queue.backlog())) +
         metric("muster_operator_reconciles_total", "counter", "Looks at a job.",
                parts_.reconciles) +
         metric("muster_operator_reconcile_errors_total", "counter", "Looks that were tried again.",
                parts_.failures) +
         metric("muster_operator_api_writes_total", "counter",
                "Requests other than GET, without the Lease's.", parts_.api->writes());
}

}  // namespace muster
