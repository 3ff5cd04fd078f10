#pragma once

#include <vector>

#include "jobspec/status.h"

namespace muster {

// A job's warnings have one entry for each cause and place, however often it recurs, and an entry
// keeps its index. Returns whether `warning` is a new one.
bool add_warning(std::vector<Verdict>& warnings, Verdict warning);

// Marks those stalls and stragglers over that are not among `holding`.
void mark_over(std::vector<Verdict>& warnings, const std::vector<Verdict>& holding);

}  // namespace muster
