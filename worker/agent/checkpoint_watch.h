#pragma once

#include <cstdint>
#include <optional>

#include "common/files.h"

namespace muster {

// Tells whether ranks have written to the checkpoint folder. Loggers' files there do not count.
class CheckpointWatch {
 public:
  explicit CheckpointWatch(fs::path folder);

  // Since the last call. In doubt, they have.
  bool has_changed();

 private:
  fs::path folder_;
  std::optional<std::uint64_t> fingerprint_;
};

}  // namespace muster
