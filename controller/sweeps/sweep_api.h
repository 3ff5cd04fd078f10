#pragma once

#include <mutex>

#include "controller/server/job_routes.h"
#include "controller/sweeps/sweeps.h"

namespace muster {

// The routes of `muster serve` under /v1/sweeps.
class SweepApi {
 public:
  // It resumes the sweeps that a server had started and that have lost their drivers.
  SweepApi(Controller& controller, JobRoutes& routes);

 private:
  void add_commands(JobRoutes& routes);
  void resume_own();
  HttpResponse submit(const Call& call);
  [[nodiscard]] std::string resolve(const Call& call) const {
    return sweeps_.store().resolve(call.id);
  }

  Sweeps sweeps_;
  std::mutex keyed_submission_;
};

}  // namespace muster
