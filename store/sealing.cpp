#include "store/sealing.h"

#include <cstdlib>

#include "common/crypto.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/secrets.h"

namespace muster {
namespace {

constexpr const char* kSealedVariable = "MUSTER_SEALED";
const Strings kOfOtherPrograms{"SLURM*",  "APPTAINER*", "SINGULARITY*", "ENROOT_*",
                               "PYXIS_*", "KRB5*",      kSealedVariable};

std::string seal(const JobDirectory& directory, std::string_view text) {
  return encode_base64(encrypt(read_token(directory.token()), text));
}

std::string unsealed(const JobDirectory& directory, std::string_view text) {
  return decrypt(read_token(directory.token()), decode_base64(std::string(text)));
}

}  // namespace

Environment with_sealed_secrets(Environment environment, const JobSpec& spec,
                                const JobDirectory& directory) {
  // An image is pulled before the agent starts.
  const bool in_container = node_traits(spec).in_container;
  const auto is_for_pulling = [&](const std::string& name) {
    return in_container && lowercase(name).ends_with("_proxy");
  };
  std::string secrets;
  std::erase_if(environment, [&](const auto& variable) {
    const auto& [name, value] = variable;
    if (!is_variable_name(name) || matches_any(name, kOfOtherPrograms) || name.ends_with("PATH") ||
        is_for_pulling(name) || secrets_in_variable(spec, name, value).empty())
      return false;
    secrets.append(name).append("=").append(value).push_back('\0');
    return true;
  });
  environment.erase(kSealedVariable);
  if (secrets.empty()) return environment;
  // Under its own name, it lists those that must replace what an image sets.
  if (in_container) secrets.append(kSealedVariable).append("=").append(join(spec.pass_env, ","));
  environment[kSealedVariable] = seal(directory, secrets);
  return environment;
}

void unseal_secrets(const JobDirectory& directory) {
  const auto sealed = setting(kSealedVariable);
  if (!sealed) return;
  const Environment secrets = parse_environment(split(unsealed(directory, *sealed), '\0'));
  // Otherwise, what a site's batch script has set since then stays.
  const Strings replacing = split(lookup(secrets, kSealedVariable).value_or(""), ',');
  for (const auto& [name, value] : secrets)
    setenv(name.c_str(), value.c_str(), contains(replacing, name) ? 1 : 0);
  unsetenv(kSealedVariable);
}

std::string with_sealed_plan(std::string script, const JobDirectory& directory) {
  const std::size_t start = script.rfind("\n{\"format\":") + 1;
  if (start == 0) return script;
  const std::size_t size = script.find('\n', start) - start;
  const SealedPlan plan{.dir = directory.path(),
                        .sealed = seal(directory, std::string_view(script).substr(start, size))};
  return script.replace(start, size, to_json(plan));
}

LaunchPlan SealedPlan::unseal() const {
  return from_value<LaunchPlan>(parse_versioned(unsealed(JobDirectory(dir), sealed)));
}

MUSTER_RECORD(SealedPlan, format, dir, sealed);

}  // namespace muster
