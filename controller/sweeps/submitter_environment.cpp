#include "controller/sweeps/submitter_environment.h"

#include "common/crypto.h"
#include "common/sequences.h"
#include "jobspec/plan/secrets.h"

namespace muster {
namespace {

// These describe a login, an allocation or muster's own whereabouts, and do not outlive them.
const Strings kOfTheLogin{
    "_",        "PWD",         "OLDPWD",        "SHLVL",           "HOSTNAME",
    "DISPLAY",  "XAUTHORITY",  "KRB5CCNAME",    "SSH_*",           "TMUX*",
    "STY",      "TERM*",       "XDG_SESSION_*", "XDG_RUNTIME_DIR", "DBUS_*",
    "VSCODE_*", "JUPYTER*",    "JPY_*",         "INVOCATION_ID",   "JOURNAL_STREAM",
    "SLURM*",   "MUSTER_HOME", "MUSTER_TOKEN",  "MUSTER_SERVER*"};
const Strings kOfAnAllocation{"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES",
                              "HIP_VISIBLE_DEVICES", "TMPDIR"};

struct StoredEnvironment {
  int format = kFormat;
  Environment variables = {};
  Strings secrets = {};
  Environment digests = {};  // of those that are passed, but by their names are settings
  Strings not_stored = {};   // if empty, `variables` has only the search paths

  static Type describe() {
    using S = StoredEnvironment;
    return record<S>("StoredEnvironment", "",
                     {field("format", &S::format), field("variables", &S::variables),
                      field("secrets", &S::secrets), field("digests", &S::digests),
                      field("notStored", &S::not_stored)});
  }
};

fs::path path_in(const JobDirectory& directory) { return directory.path() / "paths.json"; }

std::string digest_of(const JobDirectory& directory, const std::string& value) {
  return hmac_sha256(read_token(directory.token()), value);
}

}  // namespace

void store_environment(const JobDirectory& directory, const JobSpec& job, Environment environment) {
  StoredEnvironment stored{.not_stored = kOfTheLogin};
  if (environment.contains("SLURM_JOB_ID")) append(stored.not_stored, kOfAnAllocation);
  // This one says where the trials go.
  const auto clusters = lookup(environment, "SLURM_CLUSTERS");
  erase_matching(environment, stored.not_stored);
  if (clusters) environment["SLURM_CLUSTERS"] = *clusters;
  for (auto& [name, value] : environment) {
    if (contains(job.pass_env, name) ||
        (is_variable_name(name) && !secrets_in_variable(job, name, value).empty())) {
      stored.secrets.push_back(name);
      if (std::string masked = value; mask_secrets(name, masked).empty() && masked == value)
        stored.digests[name] = digest_of(directory, value);
    } else {
      stored.variables[name] = std::move(value);
    }
  }
  write_record(path_in(directory), stored, Sync::Yes);
}

Environment restore_environment(const JobDirectory& directory, const JobSpec& job,
                                Environment own) {
  auto stored = read_record<StoredEnvironment>(path_in(directory)).value_or(StoredEnvironment{});
  Strings missing;
  for (const auto& name : stored.secrets) {
    if (!own.contains(name)) missing.push_back(name);
  }
  if (!missing.empty()) {
    throw Error(
        ErrorKind::Usage,
        formatted("{} cannot be resumed: it was submitted with {}, and muster stores no "
                  "secret",
                  directory.path().filename().string(), join(missing, ", ")),
        formatted("export {} (empty, if the trials can do without), and run `muster resume`",
                  missing.size() == 1 ? "it" : "them"));
  }
  for (const auto& [name, digest] : stored.digests) {
    if (digest_of(directory, own[name]) == digest) continue;
    throw Error(ErrorKind::Usage,
                formatted("{} cannot be resumed: it was submitted with another value of {}",
                          directory.path().filename().string(), name),
                "export the value that its first trials had, and run `muster resume`");
  }
  if (!stored.not_stored.empty()) {
    std::erase_if(own, [&](const auto& it) {
      return !contains(stored.secrets, it.first) && !contains(job.pass_env, it.first) &&
             !matches_any(it.first, stored.not_stored);
    });
  }
  stored.variables.merge(own);
  return stored.variables;
}

}  // namespace muster
