#pragma once

// What a request to start a job has in common with one to start a sweep.

#include "controller/home/controller.h"
#include "controller/server/routes.h"

namespace muster {

// The values of `passEnv`, as a form (A=1&B=2), so that they are never part of the job.
constexpr const char* kPassEnvHeader = "muster-pass-env";

// The idempotency key, and then that header.
std::vector<Parameter> submit_parameters();

Environment servers_environment();
LoadOptions servers_load_options();
SubmitOptions submit_options_of(const HttpRequest& request, const JobSpec& spec);

}  // namespace muster
