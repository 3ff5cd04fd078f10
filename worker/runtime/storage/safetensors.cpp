#include "storage/safetensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <optional>

#include "storage/file_error.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::size_t kLengthBytes = 8;
// Enough for 100,000 tensors. It bounds the memory that a damaged header can claim.
constexpr std::size_t kLongestHeader = 16 << 20;
constexpr const char* kWriteItAgain = "write it with safetensors.torch.save_file";

// A name from the file, fit to print.
std::string quote(const std::string& name) {
  return json(name.substr(0, 200)).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::optional<Shape> whole_numbers(const json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) return std::nullopt;
  Shape numbers;
  for (const json& item : *list) {
    if (!item.is_number_unsigned() || item.get<std::int64_t>() < 0) return std::nullopt;
    numbers.push_back(item.get<std::int64_t>());
  }
  return numbers;
}

// An extent of 0 excuses no overflow among the others, which callers multiply too.
std::optional<std::int64_t> bytes_needed(Dtype dtype, const Shape& shape) {
  auto bytes = static_cast<std::int64_t>(facts_of(dtype).bytes);
  for (const std::int64_t extent : shape) {
    if (extent != 0 && __builtin_mul_overflow(bytes, extent, &bytes)) return std::nullopt;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

struct TensorEntry {
  std::string name;
  Array array;
  std::size_t begin = 0;
  std::size_t end = 0;
};

TensorEntry read_entry(const std::string& name, const json& fields, const fs::path& file) {
  const auto refuse = [&](const std::string& cause) {
    return FileError(file, "tensor " + quote(name) + " " + cause, kWriteItAgain);
  };
  const auto type = fields.find("dtype");
  const auto shape = whole_numbers(fields, "shape");
  const auto offsets = whole_numbers(fields, "data_offsets");
  if (type == fields.end() || !type->is_string() || !shape || !offsets || offsets->size() != 2) {
    throw refuse("lacks a valid dtype, shape or data_offsets");
  }
  const auto& type_name = type->get_ref<const std::string&>();
  const auto* facts = std::ranges::find(kDtypes, std::string_view(type_name), &DtypeFacts::name);
  if (facts == std::end(kDtypes)) throw refuse("has the unknown dtype " + quote(type_name));
  const auto dtype = static_cast<Dtype>(facts - std::begin(kDtypes));
  const std::int64_t length = offsets->back() - offsets->front();
  if (bytes_needed(dtype, *shape) != length) {
    throw refuse("has " + std::to_string(length) + " bytes, which do not make " +
                 describe_type(dtype, *shape));
  }
  return {.name = name,
          .array = {.dtype = dtype, .shape = *shape, .bytes = {}},
          .begin = static_cast<std::size_t>(offsets->front()),
          .end = static_cast<std::size_t>(offsets->back())};
}

FileError truncated(const fs::path& file, std::size_t has, std::size_t needs, const char* part) {
  return {file,
          "truncated after " + std::to_string(has) + " of " + std::to_string(needs) + " bytes of " +
              part,
          kCopyItAgain};
}

}  // namespace

Arrays parse_safetensors(std::string_view bytes, const fs::path& file) {
  if (bytes.size() <= kLengthBytes) throw FileError(file, "truncated in its header", kCopyItAgain);
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  bytes.remove_prefix(kLengthBytes);
  if (bytes.front() != '{' || length > kLongestHeader) {
    throw FileError(file, "not a safetensors file", kWriteItAgain);
  }
  if (length > bytes.size()) throw truncated(file, bytes.size(), length, "header");
  const json header = json::parse(bytes.substr(0, length), nullptr, false);
  if (!header.is_object()) throw FileError(file, "its header is not JSON", kCopyItAgain);
  const std::string_view data = bytes.substr(length);

  std::vector<TensorEntry> entries;
  for (const auto& [name, fields] : header.items()) {
    if (name != "__metadata__") entries.push_back(read_entry(name, fields, file));
  }
  std::ranges::sort(entries, {}, [](const TensorEntry& e) { return std::pair(e.begin, e.end); });
  std::size_t end = 0;
  for (const TensorEntry& entry : entries) {
    if (entry.begin != end) {
      throw FileError(file, "tensor " + quote(entry.name) + " does not start where the last ends",
                      kWriteItAgain);
    }
    end = entry.end;
  }
  if (end > data.size()) throw truncated(file, data.size(), end, "data");
  if (end < data.size()) throw FileError(file, "longer than its header says", kCopyItAgain);

  Arrays arrays;
  for (TensorEntry& entry : entries) {
    entry.array.bytes = data.substr(entry.begin, entry.end - entry.begin);
    arrays.emplace(std::move(entry.name), std::move(entry.array));
  }
  return arrays;
}

SafetensorsLayout::SafetensorsLayout(const Arrays& arrays) {
  json header = {{"__metadata__", {{"format", "pt"}}}};
  std::size_t offset = 0;
  // The widest first, so that each is aligned.
  for (const std::size_t width : {8, 4, 2, 1}) {
    for (const auto& [name, array] : arrays) {
      if (facts_of(array.dtype).bytes != width) continue;
      header[name] = {{"dtype", facts_of(array.dtype).name},
                      {"shape", array.shape},
                      {"data_offsets", {offset, offset + array.bytes.size()}}};
      offset += array.bytes.size();
      data_.push_back(array.bytes);
    }
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();
  header_ = std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

std::vector<std::string_view> SafetensorsLayout::pieces() const {
  std::vector<std::string_view> pieces{header_};
  pieces.insert(pieces.end(), data_.begin(), data_.end());
  return pieces;
}

}  // namespace muster::runtime
