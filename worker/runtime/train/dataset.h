#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace muster::runtime {

inline constexpr int kImageSide = 28;
inline constexpr int kImagePixels = kImageSide * kImageSide;
inline constexpr int kClasses = 10;

struct Split {
  std::vector<std::uint8_t> pixels;  // kImagePixels for each label.
  std::vector<std::uint8_t> labels;

  [[nodiscard]] std::size_t size() const { return labels.size(); }
};

// Gives the training split's pixels a mean of 0 and a variance of 1.
struct Standardizer {
  float mean = 0;
  float inverse_deviation = 1;
};

struct Dataset {
  Split train;
  Split test;
  Standardizer standardizer;
};

// Reads the four files that MNIST has, under its names. No split is empty. Throws DataError.
Dataset load_dataset(const std::filesystem::path& folder);

struct Batch {
  std::vector<float> inputs;
  std::vector<std::int64_t> labels;
};

Batch gather(const Split& split, std::span<const std::size_t> samples, Standardizer standardizer);

}  // namespace muster::runtime
