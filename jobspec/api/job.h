#pragma once

#include "jobspec/api/spec.h"
#include "jobspec/api/status.h"

namespace muster {

enum class ApiVersion { V1 };
MUSTER_ENUM(JobKind, TrainingJob);
const Strings& names_of(ApiVersion);

using Labels = std::map<std::string, std::string>;

// Annotations of a job whose code is in a git repository. The second is "true" or "false", and is
// missing if git could not tell in time.
constexpr const char* kGitCommit = "muster.dev/git-commit";
constexpr const char* kGitChanged = "muster.dev/git-changed";

struct Metadata {
  std::string name;
  Labels labels;
  Labels annotations;
  std::string name_space = {};

  static Type describe();
};

// The job file, the REST body and `-o json`.
struct TrainingJob {
  ApiVersion api_version = ApiVersion::V1;
  JobKind kind = JobKind::TrainingJob;
  Metadata metadata;
  JobSpec spec;
  std::optional<JobStatus> status;

  static Type describe();
};

// Names and ids are safe in a path, a URL and a DNS name.
bool is_job_name(std::string_view name);
bool is_job_id(std::string_view id);
// The nearest valid name to any text.
std::string job_name_from(std::string_view text);
std::string new_job_id(const std::string& name);

// How a disruption ends the job if it has had more of them than it allows.
std::optional<Outcome> too_many_disruptions(const JobSpec& spec, int disruptions, Verdict last);

// Of the newest attempt, which may have had fewer nodes than the job asks for.
inline int world_size_of(const JobSpec& spec, const JobStatus& status) {
  if (status.attempts.empty() || status.phase == Phase::Pending) return spec.world_size();
  return status.attempts.back().world_size.value_or(spec.world_size());
}

}  // namespace muster
