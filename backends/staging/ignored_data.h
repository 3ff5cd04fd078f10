// How a snapshot gives a job the files that git ignores, with no way of writing to the originals.
#pragma once

#include "jobspec/api/spec.h"

namespace muster {

enum class Treatment {
  Copy,
  // Its folders and small files are copied, and the other files are links into the view.
  ViewFiles,
  // One link into the view.
  View,
  // A link to the original, which this user cannot write to.
  Link,
  Absent,
};

struct IgnoredData {
  std::map<fs::path, Treatment> treatments;
  Strings notes;
};

// `entries` are files and folders below `top`. Those under one name of `top` are treated alike, so
// that a job never finds half of a data set. `limit` is how many bytes may be copied into `dir`.
IgnoredData treat_ignored(const std::vector<fs::path>& entries, const fs::path& top,
                          const fs::path& dir, std::int64_t limit, bool may_mount);

std::string megabytes(std::int64_t bytes);

}  // namespace muster
