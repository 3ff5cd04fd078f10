#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "storage/array.h"

namespace muster::runtime {

using Arrays = std::map<std::string, Array>;

// Takes any bytes, and throws a FileError that names `file` unless they are a whole safetensors
// file. The arrays borrow from `bytes`, and each has just as many as its type and shape need.
Arrays parse_safetensors(std::string_view bytes, const std::filesystem::path& file);

// A safetensors file, as pieces to be written in turn. It borrows the arrays' bytes.
class SafetensorsLayout {
 public:
  explicit SafetensorsLayout(const Arrays& arrays);

  [[nodiscard]] std::vector<std::string_view> pieces() const;

 private:
  std::string header_;
  std::vector<std::string_view> data_;
};

}  // namespace muster::runtime
