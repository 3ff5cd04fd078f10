#pragma once

#include <zlib.h>

#include <cstdint>
#include <string_view>

namespace muster::runtime {

// To continue one, pass it as `earlier`.
inline std::uint32_t crc32_of(std::string_view bytes, std::uint32_t earlier = 0) {
  // Given a null pointer, zlib starts afresh.
  if (bytes.empty()) return earlier;
  return crc32_z(earlier, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace muster::runtime
