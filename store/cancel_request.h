#pragma once

#include "store/job_directory.h"

namespace muster {

// Writes the requests ahead of need, so that a job that has filled the disk can still be cancelled.
void prepare_cancel_requests(const JobDirectory& directory);

// Once it returns, the request outlasts a loss of power. It never undoes an earlier `force`.
void request_cancel(const JobDirectory& directory, bool force);

}  // namespace muster
