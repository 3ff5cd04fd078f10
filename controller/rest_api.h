#pragma once

#include <mutex>

#include "controller/job_routes.h"

namespace muster {

// The values of `passEnv`, as a form (A=1&B=2), so that they are never part of the job.
constexpr const char* kPassEnvHeader = "muster-pass-env";

// The owner's token is made on first use.
fs::path owner_token_path(const fs::path& home);

// What `muster serve` answers. It may be called from several threads.
class RestApi {
 public:
  // Throws Fault::Conflict if another server has this home.
  explicit RestApi(Controller& controller);

  // Where the leaders of the jobs that it starts should report.
  void set_own_url(std::string url);
  HttpResponse handle(const HttpRequest& request);

 private:
  void add_commands();
  std::optional<HttpResponse> guard(const HttpRequest& request, Access access,
                                    const std::string& id) const;

  HttpResponse submit(const Call& call);
  HttpResponse logs(const Call& call);
  HttpResponse events(const Call& call);

  Controller& controller_;
  Fd only_server_;
  std::string token_;
  JobIndex index_;
  JobRoutes routes_{"The token in $MUSTER_HOME/token."};
  std::mutex keyed_submission_, url_mutex_;
  std::string own_url_;
};

}  // namespace muster
