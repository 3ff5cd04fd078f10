#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace muster::runtime {

class DataError : public std::runtime_error {
 public:
  DataError(const std::filesystem::path& file, const std::string& cause, const std::string& fix)
      : std::runtime_error(file.string() + ": " + cause + "; " + fix) {}
};

struct IdxArray {
  std::vector<std::size_t> shape;
  std::vector<std::uint8_t> values;
};

// Reads an IDX file of unsigned bytes, gzipped or not. Throws DataError.
IdxArray read_idx(const std::filesystem::path& file);

}  // namespace muster::runtime
