#pragma once

#include <cstdint>
#include <future>
#include <optional>

#include "common/os/files.h"

namespace muster {

// Tells whether ranks have written to the checkpoint folder. Loggers' files there do not count.
class CheckpointWatch {
 public:
  explicit CheckpointWatch(fs::path folder);

  // Since the last call. In doubt, they have.
  bool has_changed();

 private:
  // Nothing if the folder is too large or too slow.
  std::optional<std::uint64_t> look();

  fs::path folder_;
  std::future<std::optional<std::uint64_t>> looking_;
  std::optional<std::uint64_t> fingerprint_;
};

}  // namespace muster
