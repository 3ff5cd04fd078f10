#include "controller/server/submit_request.h"

#include <algorithm>

#include "common/crypto.h"

namespace muster {

std::vector<Parameter> submit_parameters() {
  const Value text = Leaf<std::string>::schema();
  return {{"Idempotency-Key", "A request repeated with this key starts nothing new.", text, true},
          {"Muster-Pass-Env", "The values of `passEnv`, as a form: A=1&B=2.", text, true}};
}

Environment servers_environment() {
  Environment environment = current_environment();
  environment.erase("MUSTER_TOKEN");
  return environment;
}

LoadOptions servers_load_options() {
  return {.base = fs::current_path(), .defaults = site_profile().defaults};
}

SubmitOptions submit_options_of(const HttpRequest& request, const JobSpec& spec) {
  SubmitOptions options{.environment = servers_environment(),
                        .idempotency_key = lookup(request.headers, "idempotency-key").value_or(""),
                        .request_digest = sha256(request.body)};
  // It is stored as JSON, which would change other bytes, and the job would never be found by it.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (!std::ranges::all_of(options.idempotency_key, is_plain))
    options.idempotency_key = percent_encode(options.idempotency_key);
  for (const auto& [name, value] :
       decode_form(lookup(request.headers, kPassEnvHeader).value_or(""))) {
    if (contains(spec.pass_env, name)) options.environment[name] = value;
  }
  return options;
}

}  // namespace muster
