// The paths in a job: their references and their variables.
//
// All but `checkpointDir` are settled when the job is loaded. That one may need the job's id or its
// host's variables, so it stays a pattern until the job is planned. In a pattern, $$ is a dollar.
#pragma once

#include "jobspec/api/backend_definition.h"

namespace muster {

// Those that are needed before the job has an id.
std::vector<PathField> settled_paths(JobSpec& spec);

// The name in each ${REFERENCE} and $VARIABLE.
Strings references_of_path(std::string_view text);
bool starts_with_reference(std::string_view text);
// An empty variable is as good as unset: "$SCRATCH/runs" must not become "/runs".
std::string fill_in(std::string_view text, const Environment& values);

// `checkpointDir` with the job's `env` filled in, which may hold references of its own.
std::string with_jobs_variables(const JobSpec& spec);
// The variables that `checkpointDir` still needs, and the pattern with those of `values` filled in.
Strings missing_in_checkpoint_dir(const JobSpec& spec);
std::string with_variables(std::string_view pattern, const Environment& values);

// The pattern that stands for exactly `path`.
std::string as_pattern(std::string_view path);
// `checkpointDir` with its references and the job's `env` filled in, as a pattern and as a path.
std::string checkpoint_pattern_for(const JobSpec& spec, const std::string& id);
std::string checkpoint_dir_for(const JobSpec& spec, const std::string& id);

}  // namespace muster
