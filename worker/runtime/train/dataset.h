#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <future>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/array.h"
#include "storage/file_error.h"
#include "storage/files.h"

namespace muster::runtime {

// A split's inputs or its targets: a row for each sample.
struct Column {
  std::filesystem::path file;
  std::string name;  // Of the tensor, in a file that holds several.
  Dtype dtype = Dtype::U8;
  Shape shape;      // As in the file.
  Shape row_shape;  // As the model sees one sample.
  std::shared_future<SharedBytes> content;

  [[nodiscard]] std::size_t rows() const { return static_cast<std::size_t>(shape.front()); }
  [[nodiscard]] std::size_t row_values() const;
  // These three wait for a gzipped file to be unpacked, and throw FileError if it is damaged.
  [[nodiscard]] std::string_view bytes() const { return content.get().view; }
  void gather(std::span<const std::size_t> samples, void* into) const;
  // Evenly spaced ones, of about `budget` bytes in all, or all of them if they are no more.
  [[nodiscard]] std::vector<std::string_view> some_rows(std::size_t budget) const;

  [[nodiscard]] FileError error(const std::string& cause, const std::string& fix) const;
};

struct Split {
  Column inputs;
  Column targets;

  [[nodiscard]] std::size_t size() const { return inputs.rows(); }
};

struct Dataset {
  Split train;
  std::optional<Split> test;
};

// A folder of IDX files under MNIST's names, or a safetensors file. No split is empty, and both
// have the same types and row shapes. Gzipped training images are unpacked in the background, and
// test images when they are first asked for. Throws FileError.
Dataset open_dataset(const std::filesystem::path& path);

// Gives the training split's pixels a mean of 0 and a variance of 1.
struct Standardizer {
  float mean = 0;
  float inverse_deviation = 1;
};

// Only bytes are taken for pixels.
std::optional<Standardizer> fit_standardizer(const Column& inputs);

// Tells data sets apart, without reading the whole of a large one.
std::string describe_dataset(const Dataset& dataset);

}  // namespace muster::runtime
