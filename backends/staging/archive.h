// Files in one gzip stream, which the static agent can unpack. Each entry is its kind, its size and
// its path, each ended by a NUL, and then its content or a link's target.
#pragma once

#include "backends/staging/gzip.h"
#include "backends/staging/packed_file.h"

namespace muster {

// `content` is a link's target, and empty for a folder.
void add_to_archive(GzipWriter& archive, const PackedFile& file, std::string_view content);

// Throws ErrorKind::Usage if the archive is damaged, or would write outside `root`.
void unpack_archive(std::string_view archive, const fs::path& root);

}  // namespace muster
