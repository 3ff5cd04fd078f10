// What has finished must never run again, so the only proof of an ending may not be deleted before
// it is recorded. A finalizer holds a leader's pod for its job's status, and a trial's job for its
// sweep's.
#pragma once

#include "backends/kubernetes/custom_resource.h"

namespace muster {

void hold(Value& object);
// Does nothing if the object at `path` is gone, or is not held.
void release(KubernetesApi& api, const std::string& path);

// Throws ErrorKind::Conflict if the resource has changed. A cache may be so far behind that it
// shows as new what has long ended.
void confirm_version(KubernetesApi& api, const CustomResource& resource);

// Whether the job is a trial whose sweep has yet to record how it ended.
bool is_awaited_by_its_sweep(KubernetesApi& api, const JobResource& job);

}  // namespace muster
