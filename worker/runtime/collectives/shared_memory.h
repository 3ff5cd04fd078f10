#pragma once

#include <cstddef>
#include <memory>

#include "base/descriptor.h"

namespace muster::runtime {

// Memory that has no name, so it goes with the last process that holds it, however that ends.
// It does not count against /dev/shm. All of these throw std::system_error.
Descriptor create_shared_memory(std::size_t bytes);

// Threads of one process get one mapping, through which ThreadSanitizer can follow them.
std::shared_ptr<std::byte> map_shared_memory(const Descriptor& file, std::size_t bytes);

// A lock on one byte of the file, which the kernel drops when its holder goes.
class Presence {
 public:
  Presence() = default;
  Presence(const Descriptor& file, int index);

  // Not for this one's own index.
  [[nodiscard]] bool is_held(int index) const;

 private:
  Descriptor file_;
};

}  // namespace muster::runtime
