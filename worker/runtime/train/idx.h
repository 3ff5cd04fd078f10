#pragma once

#include <filesystem>
#include <functional>

#include "storage/array.h"
#include "storage/files.h"

namespace muster::runtime {

// An IDX file of unsigned bytes.
struct IdxFile {
  Shape shape;
  // Call it once. It is slow for a gzipped file, and may find that one damaged.
  std::function<SharedBytes()> read_values;
};

// Reads the header, and maps a file that is not gzipped. Throws FileError.
IdxFile open_idx(const std::filesystem::path& file);

}  // namespace muster::runtime
