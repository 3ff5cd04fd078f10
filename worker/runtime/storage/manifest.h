#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "muster/position.h"

namespace muster::runtime {

inline constexpr int kCheckpointFormat = 1;

using Settings = std::map<std::string, std::string>;

struct FileDigest {
  std::uint64_t bytes = 0;
  std::uint32_t crc32 = 0;
};

// What a checkpoint's checkpoint.json holds.
struct Manifest {
  Position position;
  int world_size = 1;
  Settings settings;
  FileDigest model;
  FileDigest state;
};

// The text carries its own checksum.
std::string write_manifest(const Manifest& manifest);

// Nothing, if the text is damaged or has another format.
std::optional<Manifest> parse_manifest(std::string_view text);

// The one field that every format has.
std::optional<std::int64_t> format_of_manifest(std::string_view text);

struct Difference {
  std::string name;
  std::string theirs;  // Each is "unset" where the setting is missing.
  std::string ours;
};

std::optional<Difference> first_difference(const Settings& theirs, const Settings& ours);

}  // namespace muster::runtime
