#pragma once

// A job's own copies of its code and of its settings: where they lie.

#include "common/os/files.h"
#include "jobspec/api/spec.h"

namespace muster {

bool runs_a_copy(const JobSpec& spec);

// What a copy holds besides `workingDir`, such as `ssh.include`.
Strings included_paths(const JobSpec& spec);

// Where `path` goes within a copy, which keeps `workingDir` and those at their places
// relative to each other. Nothing if it is in none of them.
std::optional<fs::path> place_in_copy(const JobSpec& spec, const fs::path& path);

// The copy of the job whose directory that is.
inline fs::path copy_in(const fs::path& job_dir) { return job_dir / "work"; }

// The spec that the ranks get: with the paths of the copies in `job_dir`.
JobSpec relocated(JobSpec spec, const fs::path& job_dir);

// Throws ErrorKind::Usage if `file` is below a link in the copy, through which it would be the
// original.
void write_config_copy(const fs::path& file, const fs::path& job_dir, std::string_view text);

}  // namespace muster
