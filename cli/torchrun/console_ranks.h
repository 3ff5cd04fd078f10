#pragma once

#include <set>

#include "cli/torchrun/rendezvous.h"

namespace muster {

// The local ranks that --local-ranks-filter, --redirects and --tee keep off the screen. Throws for
// a value that torchrun would refuse. What it cannot do as torchrun does is added to `notes`.
std::set<int> hidden_local_ranks(const FlagLookup& given, int ranks_per_node, std::string& notes);

}  // namespace muster
