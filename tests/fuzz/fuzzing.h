// What the fuzzers share. An exception that leaves one is a finding, as a sanitizer's report is.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace muster {

// Each fuzzer defines this.
void fuzz(std::string_view input);

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s.\n", property);
  std::abort();
}

}  // namespace muster
