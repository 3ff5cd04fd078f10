// The paths in a job: their references, their variables, and where relative ones start.
//
// All but `checkpointDir` are settled when the job is loaded. That one may need the job's id or its
// host's variables, so it stays a pattern until the job is planned. In a pattern, $$ is a dollar.
#pragma once

#include "jobspec/api/spec.h"

namespace muster {

// Fills in the params, and this process's variables. `searched` are the params that differ between
// a sweep's trials. What cannot be filled in stays, for the checks below.
void expand_paths(JobSpec& spec, const Strings& searched, const fs::path& base);
// `sampled` has a value for every param.
void make_paths_absolute(JobSpec& spec, const JobSpec& sampled, const fs::path& base);

Problems validate_paths(const JobSpec& spec);
// Whether it holds a ${REFERENCE} or a $VARIABLE.
bool has_references(std::string_view path);

// The variables that `checkpointDir` still needs, and the pattern with those of `values` filled in.
Strings missing_in_checkpoint_dir(const JobSpec& spec);
std::string with_variables(std::string_view pattern, const Environment& values);

// The pattern that stands for exactly `path`.
std::string as_pattern(std::string_view path);
// `checkpointDir` with its references and the job's `env` filled in, as a pattern and as a path.
std::string checkpoint_pattern_for(const JobSpec& spec, const std::string& id);
std::string checkpoint_dir_for(const JobSpec& spec, const std::string& id);

}  // namespace muster
