#pragma once

#include <vector>

namespace muster {

// The CPUs that this process may use, with a core's threads together and a socket's cores together.
std::vector<int> allowed_cpus();

// Part `index` of `parts` nearly equal runs. With fewer CPUs than parts, neighbours share one.
std::vector<int> share_of(const std::vector<int>& cpus, int index, int parts);

}  // namespace muster
