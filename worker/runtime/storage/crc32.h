#pragma once

#include <cstdint>
#include <string_view>

namespace muster::runtime {

// The checksum of gzip, here so that the library's users need not link zlib. To continue one, pass
// it as `earlier`.
std::uint32_t crc32_of(std::string_view bytes, std::uint32_t earlier = 0);

}  // namespace muster::runtime
