// The runtime's files. The input is read as safetensors, as IDX and as a checkpoint's manifest.
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "fuzzing.h"
#include "storage/crc32.h"
#include "storage/manifest.h"
#include "storage/safetensors.h"
#include "train/dataset.h"
#include "train/idx.h"

namespace muster {
namespace {

namespace fs = std::filesystem;
using namespace runtime;

constexpr std::int64_t kMostLabels = 255;

class Scratch {
 public:
  Scratch() { fs::create_directory(folder_); }
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  fs::path write(const char* name, std::string_view bytes) const {
    fs::remove(folder_ / name);  // Truncating a file makes some file systems flush it.
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
    return folder_ / name;
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / ("muster-fuzz-" + std::to_string(getpid()));
};

void use_dataset(const fs::path& path) {
  const Dataset dataset = open_dataset(path);
  describe_dataset(dataset);
  fit_standardizer(dataset.train.inputs);
  for (const Column* column : {&dataset.train.inputs, &dataset.train.targets}) {
    const std::size_t row_bytes = column->row_values() * facts_of(column->dtype).bytes;
    require(column->bytes().size() == column->rows() * row_bytes, "a column has all its rows");
    const std::array<std::size_t, 2> samples{0, column->rows() - 1};
    std::vector<char> batch(samples.size() * row_bytes);
    column->gather(samples, batch.data());
  }
}

void read_safetensors(std::string_view input, const Scratch& scratch) {
  const Arrays arrays = parse_safetensors(input, "input");
  const SafetensorsLayout layout(arrays);
  std::string written;
  for (const auto piece : layout.pieces()) written += piece;
  const Arrays again = parse_safetensors(written, "written");
  for (const auto& [name, array] : arrays)
    require(again.at(name).bytes == array.bytes, "a tensor is written as it was read");
  use_dataset(scratch.write("data.safetensors", input));
}

void read_idx(std::string_view input, const Scratch& scratch) {
  const IdxFile images = open_idx(scratch.write("train-images-idx3-ubyte", input));
  images.read_values();
  if (images.shape.empty() || images.shape[0] > kMostLabels) return;
  std::string labels("\0\0\x08\x01\0\0\0", 7);
  labels += static_cast<char>(images.shape[0]);
  labels.append(images.shape[0], '\1');
  scratch.write("t10k-images-idx3-ubyte", input);
  scratch.write("train-labels-idx1-ubyte", labels);
  scratch.write("t10k-labels-idx1-ubyte", labels);
  use_dataset(scratch.folder());
}

// With its checksum made right, or no mutation would get past that.
std::string resealed(std::string_view input) {
  using nlohmann::json;
  json document = json::parse(
      input, [](int depth, json::parse_event_t, json&) { return depth < 16; }, false);
  if (!document.is_object()) return {};
  document.erase("crc32");
  const std::uint32_t checksum = crc32_of(document.dump(2) + "\n");
  document["crc32"] = checksum;
  return document.dump();
}

void read_manifest(std::string_view input, const Scratch& /*scratch*/) {
  format_of_manifest(input);
  if (const auto manifest = parse_manifest(resealed(input)))
    require(parse_manifest(write_manifest(*manifest)).has_value(), "a manifest can be read back");
}

}  // namespace

void fuzz(std::string_view input) {
  static const Scratch scratch;
  for (const auto read : {read_safetensors, read_idx, read_manifest}) {
    try {
      read(input, scratch);
    } catch (const FileError& error) {
      require(!std::string_view(error.what()).starts_with("written"), "what is written is whole");
    }
  }
}

}  // namespace muster
