// The errors of CUDA, its driver and NCCL that mean a GPU or a link has failed.
#pragma once

#include <optional>
#include <string>

#include "worker/diagnosis/attempt_snapshot.h"

namespace muster {

struct HardwareError {
  enum class Part {
    Gpu,
    Adapter,
    // It got no answer over InfiniBand, which is also what a peer's crash looks like.
    Link
  };
  Part part;
  std::string what;         // "an uncorrectable ECC error"
  std::string device = {};  // if the error itself names it
  std::string line = {};

  [[nodiscard]] bool blames_node() const { return part != Part::Link; }
};

std::optional<HardwareError> find_hardware_error(const Strings& lines);
// The one that ended the process, and not one that it got over.
std::optional<HardwareError> hardware_error_of(const ProcessReport& process);
bool has_hardware_fault(const ProcessReport& process);

// Makes the verdict a HardwareFault, and returns true, if that is what ended the process.
bool name_hardware_fault(const AttemptSnapshot& snapshot, const ProcessReport& process,
                         Verdict& verdict);
// The same, from the lines of a rank's error.
bool name_hardware_fault(const AttemptSnapshot& snapshot, const RankView& view,
                         const Strings& lines, Verdict& verdict);

}  // namespace muster
