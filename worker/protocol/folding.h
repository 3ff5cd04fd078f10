// A node's ranks mostly stand at one line, and have made the same calls. A report that is folded
// says each such thing once, and the leader that unfolds it holds the long lists once.
#pragma once

#include "worker/protocol/messages.h"

namespace muster {

// Empties each part of a snapshot that repeats the one before it, and marks it in `repeats`.
NodeReport folded(NodeReport report);
// Gives a report that was never folded as it is. Throws if `repeats` does not fit the snapshots.
NodeReport unfolded(NodeReport report);

}  // namespace muster
