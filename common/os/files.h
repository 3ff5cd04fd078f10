#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/os/fd.h"

namespace muster {

namespace fs = std::filesystem;

// Files and folders made here are private to their owner.

// Nothing if the file does not exist. Reads `limit` bytes at most.
std::optional<std::string> read_file(const fs::path& path, std::size_t limit = SIZE_MAX);
// Empty too if it cannot be read.
std::string read_or_empty(const fs::path& path, std::size_t limit = SIZE_MAX);
// Up to `limit` bytes from `offset`. It opens the file anew, which is what refreshes NFS's cache.
std::string read_file_at(const fs::path& path, std::uint64_t offset, std::size_t limit);

enum class Sync { No, Yes };
// Readers see the old content or the new, never a mixture.
void replace_file(const fs::path& path, std::string_view content, Sync sync = Sync::No);
Fd open_for_append(const fs::path& path);
void append_to_file(const fs::path& path, std::string_view content);

void make_directories(const fs::path& path);
// Sorted. Empty if the folder does not exist.
std::vector<std::string> list_directory(const fs::path& path);
// The numbers N of the entries named <prefix>N<suffix>, ascending.
std::vector<int> numbered_entries(const fs::path& folder, std::string_view prefix = {},
                                  std::string_view suffix = {});
bool path_exists(const fs::path& path);
bool is_folder(const fs::path& path);
// Nothing if the file does not exist. It is opened, which is what refreshes NFS's cache.
std::optional<Timestamp> modified_at(const fs::path& path);
// Sets a file's time by its file system's own clock, creating it if need be. Failure is ignored.
void touch(const fs::path& path);

// An exclusive lock that lasts until every copy of the descriptor is closed, so it ends with the
// last process that holds it, however that process ends. False if another holds it.
bool try_lock(const Fd& file);
// The same, on a file that is created if need be. Empty if another holds the lock.
Fd try_lock(const fs::path& path);
bool is_locked(const fs::path& path);

}  // namespace muster
