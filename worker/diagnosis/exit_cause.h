// How a process ended, in its probe's words, which need no traceback to have been printed.
#pragma once

#include <vector>

#include "worker/protocol/messages.h"

namespace muster {

// "ValueError: empty batch". For one that was passed on from a worker process, the worker's.
std::string headline(const Raised& raised);
std::optional<Frame> origin(const Raised& raised);

// Whether it has gone with an exception, an exit code or a crash. A kill leaves no word.
bool has_failed(const ProcessSnapshot& process);

// Of one command's processes, the last to go if it failed, or its child whose failure it passed on.
const ProcessSnapshot* last_to_fail(std::vector<const ProcessSnapshot*> processes);

void add_exit_cause(const ProcessSnapshot& process, ProcessReport& report);

}  // namespace muster
