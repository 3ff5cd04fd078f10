#pragma once

#include "worker/diagnosis/attempt_snapshot.h"

namespace muster {

// Gives the verdict on a failed process the reason and the hint of its cause, if that is one that
// muster knows: hardware, memory, a device, or a framework's complaint about the job's shape.
void name_known_error(const AttemptSnapshot& snapshot, const ProcessReport& process,
                      Verdict& verdict);

}  // namespace muster
