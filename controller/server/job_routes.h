// The part of the REST API that `muster serve` and the operator have in common.
#pragma once

#include <atomic>

#include "controller/home/log_reader.h"
#include "controller/server/dashboard_routes.h"
#include "controller/server/job_index.h"
#include "controller/server/page_builder.h"
#include "controller/server/routes.h"

namespace muster {

class JobRoutes {
 public:
  using Handler = std::function<HttpResponse(const Call&)>;
  struct Queries {
    Handler list, get, logs, events = {}, receive = {}, metrics = {};
  };

  // `token_doc` says what a caller's token is.
  explicit JobRoutes(std::string token_doc) : token_doc_(std::move(token_doc)) {}

  // Each route that reads jobs also takes the parameters in `scope`.
  void add_queries(const Queries& handlers, const std::vector<Parameter>& scope = {});
  void add_sweep_queries(const Queries& handlers, const std::vector<Parameter>& scope = {});
  // /healthz, /readyz, /metrics and /openapi.json.
  void add_probes(const std::function<bool()>& is_ready,
                  const std::function<std::string()>& metrics);
  void add(Route route) { routes_.push_back(std::move(route)); }
  Content json_of(const Type& type);

  HttpResponse dispatch(const Guard& guard, const HttpRequest& request);

 private:
  // `noun` is "job" or "sweep". A query with no handler gets no route.
  void add_reads(const std::string& noun, const Type& document, const Queries& handlers,
                 const std::vector<Parameter>& scope);

  std::string token_doc_;
  std::vector<Route> routes_ = dashboard_routes();
  Value schemas_;
  std::atomic<std::int64_t> requests_{0}, refusals_{0};
};

JobQuery job_query_of(const Call& call);
LogQuery log_query_of(const Call& call);

HttpResponse job_response(int status, const TrainingJob& job);
HttpResponse page_response(const JobPage& page);
HttpResponse log_response(BodySource source);
HttpResponse event_response(BodySource source);
// The events of a job's or a sweep's directory.
HttpResponse directory_events(const Call& call, const JobDirectory& directory,
                              const std::function<bool()>& has_ended);
HttpResponse unauthorised(const std::string& fix);

// In Prometheus' text format.
std::string metric(const char* name, const char* type, const char* help, std::int64_t value);
std::string jobs_metric(const std::map<std::string, std::int64_t>& count_by_phase);

}  // namespace muster
