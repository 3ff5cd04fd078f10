#pragma once

#include "backends/kubernetes/api.h"

namespace muster {

// Fills in what the `restricted` Pod Security level asks for, wherever the pod leaves it unset.
void restrict_pod(Value& pod);

// A pod runs as its image says, since many need root. One that is refused by the `restricted` level
// is tried again with what that asks for. Only the refusal tells: the level may be the cluster's
// default, which no label shows.
void create_pod(KubernetesApi& api, const std::string& name_space, Value pod);

}  // namespace muster
