#pragma once

#include <array>
#include <mutex>

#include "controller/home/job_documents.h"
#include "controller/server/job_routes.h"
#include "controller/server/submit_request.h"
#include "controller/sweeps/sweep_api.h"

namespace muster {

// The owner's token is made on first use.
fs::path owner_token_path(const fs::path& home);

// What `muster serve` answers. It may be called from several threads.
class RestApi {
 public:
  // Throws ErrorKind::Conflict if another server has this home.
  explicit RestApi(Controller& controller);

  // Where the leaders of the jobs that it starts should report.
  void set_own_url(std::string url);
  HttpResponse handle(const HttpRequest& request);
  // Whether a request's headers alone show that its body is worth reading.
  bool vouches_for(const HttpRequest& head) const;

 private:
  void add_commands();
  std::optional<HttpResponse> guard(const HttpRequest& request, Access access,
                                    const std::string& id) const;

  std::string resolve(const std::string& reference);
  HttpResponse submit(const Call& call);
  HttpResponse logs(const Call& call);
  HttpResponse events(const Call& call);

  Controller& controller_;
  Fd only_server_;
  std::string token_;
  std::optional<std::string> read_token_;
  JobIndex index_;
  JobDocuments documents_{controller_};
  JobRoutes routes_{
      "The token in $MUSTER_HOME/token; for GET, also the one in $MUSTER_HOME/read-token."};
  std::optional<SweepApi> sweeps_;
  std::array<std::mutex, 16> keyed_submissions_;  // by a hash of the key
  std::mutex url_mutex_;
  std::string own_url_;
};

}  // namespace muster
