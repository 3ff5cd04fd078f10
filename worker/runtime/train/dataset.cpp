#include "dataset.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "idx.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

fs::path locate(const fs::path& folder, const std::string& name) {
  for (const char* suffix : {"", ".gz"}) {
    fs::path file = folder / (name + suffix);
    // A file that cannot be examined is returned, so that opening it reports the real cause.
    std::error_code error;
    if (fs::exists(file, error) || error) return file;
  }
  throw DataError(folder / name, "no such file, with or without .gz",
                  "name a folder that holds MNIST's four IDX files");
}

std::string describe(const std::vector<std::size_t>& shape) {
  std::string text;
  for (const std::size_t extent : shape) {
    text += (text.empty() ? "" : ", ") + std::to_string(extent);
  }
  return "[" + text + "]";
}

IdxArray read_images(const fs::path& file) {
  IdxArray images = read_idx(file);
  const auto& shape = images.shape;
  if (shape.size() != 3 || shape[1] != kImageSide || shape[2] != kImageSide) {
    throw DataError(file, "its shape is " + describe(shape) + ", not [N, 28, 28]",
                    "use images of 28 by 28 pixels");
  }
  if (shape[0] == 0) throw DataError(file, "holds no images", "use a split with at least one");
  return images;
}

IdxArray read_labels(const fs::path& file) {
  IdxArray labels = read_idx(file);
  if (labels.shape.size() != 1) {
    throw DataError(file, "its shape is " + describe(labels.shape) + ", not [N]",
                    "use one label for each image");
  }
  const auto bad = std::ranges::find_if(labels.values, [](int label) { return label >= kClasses; });
  if (bad != labels.values.end()) {
    throw DataError(file,
                    "sample " + std::to_string(bad - labels.values.begin()) + " has label " +
                        std::to_string(*bad),
                    "use labels from 0 to 9");
  }
  return labels;
}

Split load_split(const fs::path& folder, const std::string& prefix) {
  const fs::path images_file = locate(folder, prefix + "-images-idx3-ubyte");
  const fs::path labels_file = locate(folder, prefix + "-labels-idx1-ubyte");
  IdxArray images = read_images(images_file);
  IdxArray labels = read_labels(labels_file);
  if (labels.shape[0] != images.shape[0]) {
    throw DataError(labels_file,
                    std::to_string(labels.shape[0]) + " labels for the " +
                        std::to_string(images.shape[0]) + " images of " +
                        images_file.filename().string(),
                    "take both files from the same data set");
  }
  return {.pixels = std::move(images.values), .labels = std::move(labels.values)};
}

Standardizer fit_standardizer(const std::vector<std::uint8_t>& pixels) {
  std::uint64_t sum = 0;
  std::uint64_t squares = 0;
  for (const std::uint64_t pixel : pixels) {
    sum += pixel;
    squares += pixel * pixel;
  }
  const auto count = static_cast<double>(pixels.size());
  const double mean = static_cast<double>(sum) / count;
  const double variance = static_cast<double>(squares) / count - mean * mean;
  return {.mean = static_cast<float>(mean),
          .inverse_deviation = variance > 0 ? static_cast<float>(1 / std::sqrt(variance)) : 1};
}

}  // namespace

Dataset load_dataset(const fs::path& folder) {
  Dataset dataset;
  dataset.train = load_split(folder, "train");
  dataset.test = load_split(folder, "t10k");
  dataset.standardizer = fit_standardizer(dataset.train.pixels);
  return dataset;
}

Batch gather(const Split& split, std::span<const std::size_t> samples, Standardizer standardizer) {
  Batch batch;
  batch.inputs.resize(samples.size() * kImagePixels);
  batch.labels.reserve(samples.size());
  float* input = batch.inputs.data();
  for (const std::size_t sample : samples) {
    for (const float pixel : std::span(split.pixels).subspan(sample * kImagePixels, kImagePixels)) {
      *input++ = (pixel - standardizer.mean) * standardizer.inverse_deviation;
    }
    batch.labels.push_back(split.labels[sample]);
  }
  return batch;
}

}  // namespace muster::runtime
