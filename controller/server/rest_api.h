#pragma once

#include <atomic>

#include "controller/server/routes.h"
#include "controller/service.h"

namespace muster {

// The values of `passEnv`, as a form (A=1&B=2), so that they are never part of the job.
constexpr const char* kPassEnvHeader = "muster-pass-env";

// /v1/jobs or /v1/sweeps
std::string collection_path(DocumentKind kind);

// The routes over a service. `muster serve` and the operator each add who may call them. It may be
// called from several threads.
class RestApi {
 public:
  virtual ~RestApi() = default;

  HttpResponse handle(const HttpRequest& request);

 protected:
  struct Options {
    std::string token_doc;  // what a caller's token is
    bool is_read_only = false;
    bool has_sweep_events = true;
    std::vector<Parameter> scope = {};  // that each query also takes
  };

  explicit RestApi(Options options);
  void add(Route route) { routes_.push_back(std::move(route)); }

  // The refusal, if the request may not use a route for that job.
  virtual std::optional<HttpResponse> guard(const HttpRequest& request, Access access,
                                            const std::string& id) = 0;
  // As far as the caller may see it.
  virtual std::shared_ptr<Service> service_for(const Call& call) = 0;
  virtual void receive(const Call& call, LaunchReport report) = 0;
  [[nodiscard]] virtual bool is_ready() const = 0;
  // In Prometheus' text format.
  virtual std::string metrics() = 0;

 private:
  void add_commands(DocumentKind kind);
  void add_queries(DocumentKind kind);
  void add_probes();
  Content json_of(const Type& type);
  Content json_of(DocumentKind kind);
  HttpResponse submit(DocumentKind kind, const Call& call);

  Options options_;
  std::vector<Route> routes_ = dashboard_routes();
  Value schemas_;
  std::atomic<std::int64_t> requests_{0}, refusals_{0};
};

// What the server's own jobs inherit.
Environment servers_environment();

HttpResponse unauthorised(const std::string& fix);
// Whether a job's leader sent the request, by its signature or its token. The second needs no body.
bool is_from_leader(const HttpRequest& request, const std::string& token);
bool has_leaders_head(const HttpRequest& head, const std::string& token);

std::string metric(const char* name, const char* type, const char* help, std::int64_t value);
// Phases that `counts` lacks have none.
std::string jobs_metric(std::map<std::string, std::int64_t> counts);

}  // namespace muster
