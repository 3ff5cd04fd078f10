#pragma once

#include "jobspec/api/spec.h"

namespace muster {

struct SshSpec {
  std::string host;
  Strings include = {};
  Strings options = {};
  std::string dir = {};

  static Type describe();
};

inline const SshSpec& ssh_of(const JobSpec& spec) { return spec.sections.get<SshSpec>(); }

const BackendDefinition& ssh_definition();

}  // namespace muster
