#include "worker/agent/probe_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"

namespace muster {
namespace {

struct EmbeddedFile {
  std::string_view path, text;
};

constexpr EmbeddedFile kFiles[] = {
#include "probe_files.inc"
};

constexpr std::string_view kOnNodePrefix = "muster-probe-";

// It is named for this probe's text. Empty if there is no place for it.
fs::path folder_on_node() {
  for (const fs::path& parent :
       std::vector<fs::path>{setting("TMPDIR").value_or(""), "/tmp", "/var/tmp", "/dev/shm"}) {
    if (!parent.is_absolute() || contains(parent.string(), ":")) continue;
    fs::path folder = parent / formatted("{}{}-{}", kOnNodePrefix, geteuid(), probe_digest());
    mkdir(folder.c_str(), 0700);
    // Another user may have made it first.
    struct stat about {};
    if (lstat(folder.c_str(), &about) == 0 && S_ISDIR(about.st_mode) && about.st_uid == geteuid() &&
        (about.st_mode & 077) == 0)
      return folder;
  }
  return {};
}

// PYTHONPATH cannot hold a colon, so a job with one in its path uses the node's folder too.
bool goes_on_node(const fs::path& folder) {
  return contains(folder.string(), ":") || folder.filename().string().starts_with(kOnNodePrefix);
}

fs::path usable(const fs::path& folder) { return goes_on_node(folder) ? folder_on_node() : folder; }

}  // namespace

std::string probe_digest() {
  std::size_t digest = 0;
  for (const auto& file : kFiles) digest = digest * 31 + std::hash<std::string_view>{}(file.text);
  return formatted("{:016x}", digest);
}

bool install_probe(const fs::path& folder) {
  const fs::path place = usable(folder);
  if (place.empty()) return false;
  try {
    for (const auto& [path, text] : kFiles) {
      if (read_file(place / path) == text) continue;  // Its date keeps its bytecode valid.
      make_directories((place / path).parent_path());
      replace_file(place / path, text);
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

fs::path install_probe_on_node() {
  const fs::path folder = folder_on_node();
  return install_probe(folder) ? folder : fs::path();
}

bool has_probe(const fs::path& folder) {
  const fs::path place = usable(folder);
  return !place.empty() && access((place / "sitecustomize.py").c_str(), R_OK) == 0;
}

void inject_probe(const fs::path& folder, int slot, Environment& environment) {
  erase_matching(environment, {"MUSTER_PROBE_*"});
  const std::string place = usable(folder);
  if (place.empty()) return;
  // /tmp may have been cleaned since the last attempt.
  if (goes_on_node(folder)) install_probe(folder);
  environment["MUSTER_PROBE_SLOT"] = std::to_string(slot);
  std::string& path = environment["PYTHONPATH"];
  path = path.empty() ? place : place + ":" + path;
}

}  // namespace muster
