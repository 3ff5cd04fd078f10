// Which of a job's values are secrets. They belong in `passEnv`, but people write them into job
// files too.
#pragma once

#include <string_view>

#include "common/os/environment.h"
#include "common/text/redactor.h"
#include "jobspec/api/spec.h"

namespace muster {

// HF_TOKEN, dbPassword and api-key do; MAX_TOKENS, eos_token and KEY_FILE do not.
bool names_a_secret(std::string_view name);

// These put kMask in place of each secret, and return the secrets.
Strings mask_secrets(JobSpec& spec);
Strings mask_secrets(std::string_view name, std::string& value);
Strings mask_secrets(std::string_view name, Value& value);

// What one variable of a job's environment holds. The path of a file that exists is none.
Strings secrets_in_variable(const JobSpec& spec, const std::string& name, const std::string& value);

// For all that the job prints and reports on a node.
Redactor redactor_for(JobSpec spec, const Environment& environment);

// An annotation with kubectl's copy of the whole document, secrets and all.
constexpr const char* kLastApplied = "kubectl.kubernetes.io/last-applied-configuration";

}  // namespace muster
