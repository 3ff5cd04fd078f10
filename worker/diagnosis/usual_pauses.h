// Learns the pauses that a job comes out of, such as an evaluation on rank 0, so that only the
// first gets a warning.
#pragma once

#include <map>

#include "worker/diagnosis/rules.h"

namespace muster {

class UsualPauses {
 public:
  // At the start of each look.
  void learn_from_ended(const AttemptSnapshot& snapshot);
  // Notes a stall that is due for a warning. Returns the longest like it that has ended, or 0.
  Duration see(const Stall& stall);

 private:
  struct Pause {
    std::vector<int> ranks;
    Duration lasted;
  };
  std::map<std::string, Pause> present_;
  std::map<std::string, Duration> longest_;
};

}  // namespace muster
