// What a job or a sweep is submitted as when it is run again. No I/O but for loading it.
#pragma once

#include "controller/service.h"

namespace muster {

// The body of a request for one.
struct RerunRequest {
  Strings set;

  static Type describe();
};

// `first` has a status, and its real secrets. Relative paths in `assignments` start at `base`.
// Throws as Service::rerun does.
Loaded load_rerun(const Document& first, const Strings& assignments, const fs::path& base);

// `spec` with the `passEnv` that the rerun will have.
JobSpec with_pass_env_of_rerun(JobSpec spec, const Strings& assignments);

Labels& annotations_of(Loaded& loaded);

}  // namespace muster
