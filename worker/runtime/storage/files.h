#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace muster::runtime {

// Bytes, and whatever keeps them in memory.
struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

// These throw FileError.

SharedBytes map_file(const std::filesystem::path& file);

// Creates `file` from the pieces, and returns once they are on disk.
void write_durably(const std::filesystem::path& file, std::span<const std::string_view> pieces);

// Returns once the folder's list of names is on disk.
void sync_folder(const std::filesystem::path& folder);

}  // namespace muster::runtime
