#pragma once

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define MUSTER_STREAMING_STORES
#include <emmintrin.h>
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace muster::runtime {

// For bytes that another core reads next. A long run goes past this core's cache, since a core on
// another die takes several times longer to fetch it from there than from memory.
inline void copy_for_another_core(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::size_t done = 0;
#ifdef MUSTER_STREAMING_STORES
  constexpr std::size_t kShortestStreamed = 64 << 10;
  if (bytes >= kShortestStreamed) {
    done = -reinterpret_cast<std::uintptr_t>(to) % 64;
    std::memcpy(to, from, done);
    for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
    }
    _mm_sfence();
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace muster::runtime
