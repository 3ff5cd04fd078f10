// The values of `passEnv` and the shipped code go in Secrets. The job's template only refers to
// them, so a sweep's trials share them, and every launch finds the same.
#pragma once

#include "backends/cluster_client.h"
#include "backends/kubernetes/custom_resource.h"

namespace muster {

// Makes `spec` refer to the Secrets that it returns, whose names start with `stem`. No I/O.
std::vector<Value> attach(const Attachments& attachments, const std::string& stem, JobSpec& spec);
bool has_shipment(const KubernetesSpec& kubernetes);
// Takes the references to shipped code out again.
void detach_shipment(KubernetesSpec& kubernetes);

void create_attachment(KubernetesApi& api, const CustomResource& owner, Value secret);

}  // namespace muster
