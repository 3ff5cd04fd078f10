#pragma once

#include <cstdint>

namespace muster {

// Mean is for floating-point values only. Of booleans, a sum is "any" and a product is "all".
enum class Reduction : std::uint8_t { Sum, Mean, Min, Max, Product };

}  // namespace muster
