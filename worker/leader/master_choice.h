#pragma once

#include <string>
#include <variant>
#include <vector>

#include "common/os/interfaces.h"
#include "worker/protocol/messages.h"

namespace muster {

// What other nodes might reach this one by, best first: its name, if that stands for one of its
// real addresses and not for 127.0.1.1, and then the addresses.
Strings master_choices(const std::string& name, const Strings& name_resolves_to,
                       const std::vector<InterfaceAddress>& own);

// The first choice that every node has reached, or else a verdict on one that could not.
std::variant<std::string, Verdict> choose_master(const Strings& choices,
                                                 const std::vector<const NodeReport*>& nodes,
                                                 const Topology& topology);

}  // namespace muster
