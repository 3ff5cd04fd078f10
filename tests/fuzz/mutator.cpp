// libFuzzer's entry points. Its own mutations seldom turn a number in a text into one at the edge
// of a type, which is where arithmetic goes wrong, so every fourth mutation does that.
#include <algorithm>
#include <array>
#include <random>
#include <string>

#include "fuzzing.h"

namespace {

constexpr const char* kDigits = "0123456789";
constexpr std::array kEdges{"0",
                            "1",
                            "2",
                            "-1",
                            "65536",
                            "2147483647",
                            "-2147483648",
                            "4294967296",
                            "9007199254740991",
                            "9223372036",
                            "9223372036854775807",
                            "-9223372036854775808",
                            "1e308",
                            "1e-320"};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                    unsigned seed) {
  std::minstd_rand random(seed);
  std::string text(data, data + size);
  const auto start = text.find_first_of(kDigits, random() % (size + 1));
  if (random() % 4 != 0 || start == std::string::npos) return LLVMFuzzerMutate(data, size, room);
  const auto end = std::min(text.find_first_not_of(kDigits, start), size);
  text.replace(start, end - start, kEdges.at(random() % kEdges.size()));
  return text.copy(reinterpret_cast<char*>(data), room);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  muster::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
