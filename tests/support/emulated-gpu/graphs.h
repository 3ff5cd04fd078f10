#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "stream.h"

namespace emulated_gpu {

// Makes the work for one launch. It runs on the host, where NCCL's calls take their turn.
using Node = std::function<Work()>;

struct Graph {
  std::vector<Node> nodes;  // In the order of capture, which satisfies every dependency.
  std::vector<std::shared_ptr<void>> user_objects;
};

}  // namespace emulated_gpu
