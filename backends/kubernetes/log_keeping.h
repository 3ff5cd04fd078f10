#pragma once

#include "backends/kubernetes/custom_resource.h"
#include "common/http/message.h"

namespace muster {

constexpr Resource kConfigMaps{"/api/v1", "configmaps"};

// The operator's answer to a LogSender: 201, or 200 if that pod's log is kept already.
HttpResponse keep_log(KubernetesApi& api, const JobResource& job, const std::string& token,
                      const HttpRequest& request);

}  // namespace muster
