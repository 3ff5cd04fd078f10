#include "train/dataset.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "storage/crc32.h"
#include "storage/safetensors.h"
#include "train/idx.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

// All of MNIST fits, and a far larger set does not delay the start.
constexpr std::size_t kStandardizerBudget = 64 << 20;
constexpr std::size_t kChecksumBudget = 1 << 20;

Column make_column(const fs::path& file, const std::string& name, Dtype dtype, const Shape& shape) {
  Column column{.file = file, .name = name, .dtype = dtype, .shape = shape};
  if (shape.empty() || std::ranges::count(shape, 0) > 0) {
    throw column.error("its shape is " + describe_shape(shape) + ", which holds no samples",
                       "use a split with at least one");
  }
  column.row_shape.assign(shape.begin() + 1, shape.end());
  return column;
}

fs::path locate(const fs::path& folder, const std::string& name) {
  for (const char* suffix : {"", ".gz"}) {
    fs::path file = folder / (name + suffix);
    // A file that cannot be examined is returned, so that opening it reports the real cause.
    std::error_code error;
    if (fs::exists(file, error) || error) return file;
  }
  throw FileError(folder / name, "no such file, with or without .gz",
                  "name a folder that holds MNIST's four IDX files");
}

Column idx_column(const fs::path& file, std::launch when) {
  IdxFile idx = open_idx(file);
  Column column = make_column(file, "", Dtype::U8, idx.shape);
  column.content = std::async(when, std::move(idx.read_values));
  return column;
}

Split idx_split(const fs::path& folder, const std::string& prefix, std::launch when) {
  Split split{idx_column(locate(folder, prefix + "-images-idx3-ubyte"), when),
              idx_column(locate(folder, prefix + "-labels-idx1-ubyte"), std::launch::deferred)};
  // Convolutions want a dimension for the channel.
  if (Shape& image = split.inputs.row_shape; image.size() == 2) image.insert(image.begin(), 1);
  if (!split.targets.row_shape.empty()) {
    throw split.targets.error("its shape is " + describe_shape(split.targets.shape) + ", not [N]",
                              "use one label for each image");
  }
  if (split.targets.rows() != split.size()) {
    throw split.targets.error(std::to_string(split.targets.rows()) + " labels for the " +
                                  std::to_string(split.size()) + " images of " +
                                  split.inputs.file.filename().string(),
                              "take both files from the same data set");
  }
  split.targets.content.get();
  return split;
}

Dataset open_safetensors(const fs::path& file) {
  const SharedBytes mapped = map_file(file);
  const Arrays arrays = parse_safetensors(mapped.view, file);
  const auto column = [&](const std::string& name) {
    if (!arrays.contains(name)) {
      throw FileError(file, "it has no tensor named " + name,
                      "save train.inputs and train.targets, and both test.inputs and test.targets "
                      "or neither");
    }
    const Array& array = arrays.at(name);
    Column made = make_column(file, name, array.dtype, array.shape);
    made.content = std::async(std::launch::deferred,
                              [bytes = SharedBytes{array.bytes, mapped.owner}] { return bytes; });
    return made;
  };
  const auto split = [&](const std::string& name) {
    Split made{column(name + ".inputs"), column(name + ".targets")};
    if (made.targets.rows() == made.size()) return made;
    throw made.targets.error(std::to_string(made.targets.rows()) + " targets for " +
                                 std::to_string(made.size()) + " inputs",
                             "give both a row for each sample");
  };
  Dataset dataset{.train = split("train")};
  if (arrays.contains("test.inputs") || arrays.contains("test.targets")) {
    dataset.test = split("test");
  }
  return dataset;
}

void check_alike(const Column& train, const Column& test) {
  if (train.dtype == test.dtype && train.row_shape == test.row_shape) return;
  throw test.error("it is " + describe_type(test.dtype, test.shape) +
                       ", but the training split's is " + describe_type(train.dtype, train.shape),
                   "give the samples of both splits one type and shape");
}

}  // namespace

std::size_t Column::row_values() const {
  return std::accumulate(row_shape.begin(), row_shape.end(), std::size_t{1}, std::multiplies());
}

void Column::gather(std::span<const std::size_t> samples, void* into) const {
  const std::string_view all = bytes();
  const std::size_t width = all.size() / rows();
  auto* next = static_cast<char*>(into);
  for (const std::size_t sample : samples) next += all.copy(next, width, sample * width);
}

std::vector<std::string_view> Column::some_rows(std::size_t budget) const {
  const std::string_view all = bytes();
  if (all.size() <= budget) return {all};
  const std::size_t width = all.size() / rows();
  // Few and long runs, because a disk may have to seek to each.
  constexpr std::size_t kMostRuns = 64;
  const std::size_t wanted = std::max<std::size_t>(budget / width, 1);
  const std::size_t runs = std::min(wanted, kMostRuns);
  std::vector<std::string_view> some(runs);
  for (std::size_t run = 0; run < runs; ++run) {
    some[run] = all.substr(rows() * run / runs * width, wanted / runs * width);
  }
  return some;
}

FileError Column::error(const std::string& cause, const std::string& fix) const {
  return {file, name.empty() ? cause : name + ": " + cause, fix};
}

Dataset open_dataset(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error) && !error) {
    throw FileError(path, "no such file or folder",
                    "name a folder that holds MNIST's four IDX files, or a safetensors file");
  }
  Dataset dataset = fs::is_directory(path, error)
                        ? Dataset{.train = idx_split(path, "train", std::launch::async),
                                  .test = idx_split(path, "t10k", std::launch::deferred)}
                        : open_safetensors(path);
  if (dataset.test) {
    check_alike(dataset.train.inputs, dataset.test->inputs);
    check_alike(dataset.train.targets, dataset.test->targets);
  }
  return dataset;
}

std::optional<Standardizer> fit_standardizer(const Column& inputs) {
  if (inputs.dtype != Dtype::U8) return std::nullopt;
  // Sums of so many fit in 32 bits, which vectorises well.
  constexpr std::size_t kBlock = 4096;
  double count = 0;
  double sum = 0;
  double squares = 0;
  const auto add = [&](const char* pixels, std::size_t size) {
    std::uint32_t block_sum = 0;
    std::uint32_t block_squares = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const auto pixel = static_cast<std::uint8_t>(pixels[i]);
      block_sum += pixel;
      block_squares += static_cast<std::uint16_t>(pixel * pixel);
    }
    count += static_cast<double>(size);
    sum += block_sum;
    squares += block_squares;
  };
  for (std::string_view rest : inputs.some_rows(kStandardizerBudget)) {
    for (; rest.size() >= kBlock; rest.remove_prefix(kBlock)) add(rest.data(), kBlock);
    add(rest.data(), rest.size());
  }
  const double mean = sum / count;
  const double variance = squares / count - mean * mean;
  return Standardizer{
      .mean = static_cast<float>(mean),
      .inverse_deviation = variance > 0 ? static_cast<float>(1 / std::sqrt(variance)) : 1};
}

std::string describe_dataset(const Dataset& dataset) {
  std::vector columns{&dataset.train.inputs, &dataset.train.targets};
  // Its inputs are left out, so that the first step does not wait for them.
  if (dataset.test) columns.push_back(&dataset.test->targets);
  std::uint32_t checksum = 0;
  for (const Column* column : columns) {
    checksum = crc32_of(describe_type(column->dtype, column->shape), checksum);
    for (const auto rows : column->some_rows(kChecksumBudget)) checksum = crc32_of(rows, checksum);
  }
  return std::to_string(dataset.train.size()) + " training and " +
         std::to_string(dataset.test ? dataset.test->size() : 0) + " test samples with checksum " +
         std::to_string(checksum);
}

}  // namespace muster::runtime
