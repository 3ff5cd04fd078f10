#pragma once

#include <iostream>
#include <string>

namespace muster::runtime {

// In one write, so that ranks that share a terminal do not mix their lines.
inline void complain(const std::string& message) { std::cerr << "muster-train: " + message + "\n"; }

}  // namespace muster::runtime
