#pragma once

#include "common/os/network.h"
#include "jobspec/api/spec.h"

namespace muster {

// torchrun's defaults.
constexpr const char* kDefaultMasterAddr = "127.0.0.1";
constexpr int kDefaultMasterPort = 29500;
constexpr int kDefaultRendezvousPort = 29400;

struct HostsSpec {
  std::string endpoint = kDefaultMasterAddr;
  std::optional<int> node_rank = {};
  std::optional<bool> is_first = {};
  std::string id = "none";

  [[nodiscard]] Endpoint first_host() const {
    return Endpoint::parse(endpoint, node_rank ? kDefaultMasterPort : kDefaultRendezvousPort);
  }
  static Type describe();
};

inline const HostsSpec& hosts_of(const JobSpec& spec) { return spec.sections.get<HostsSpec>(); }

const BackendDefinition& hosts_definition();

// A name or a numeric address, and nothing that a shell, a URL or a terminal would act on.
bool is_host_name(std::string_view text);

}  // namespace muster
