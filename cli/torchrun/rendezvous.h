// torchrun's flags for finding the other hosts, where the same line is run on each of them.
#pragma once

#include <functional>

#include "jobspec/load/job_file.h"

namespace muster {

// A flag's value, if it was given.
using FlagLookup = std::function<std::optional<std::string>(const std::string&)>;

// Nothing, unless the line is one of several that make a job together. Throws if it looks so, and
// `spec` would run the whole job from each.
std::optional<BackendKind> backend_for_each_host(const JobSpec& spec, const FlagLookup& given);

// The backend and its section. What it leaves out is added to `notes`.
std::vector<Override> rendezvous_overrides(const FlagLookup& given, std::string& notes);

}  // namespace muster
