#pragma once

#include <vector>

#include "worker/protocol/messages.h"

namespace muster {

// A job's warnings have one entry for each cause and place, however often it recurs, and an entry
// keeps its index. Returns whether `warning` is a new one.
bool add_warning(std::vector<Verdict>& warnings, Verdict warning);

// Of the metrics that the spec names. Any other name=value may not have been meant as one.
std::vector<Verdict> metric_warnings(const JobSpec& spec, const NodeReport& report);

// Marks those stalls and stragglers over that are not among `holding`.
void mark_over(std::vector<Verdict>& warnings, const std::vector<Verdict>& holding);

}  // namespace muster
