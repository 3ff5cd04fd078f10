#include "worker/agent/probe_files.h"

#include <unistd.h>

#include "common/error.h"

namespace muster {
namespace {

struct EmbeddedFile {
  const char* path;
  const char* text;
};

constexpr EmbeddedFile kFiles[] = {
#include "probe_files.inc"
};

}  // namespace

bool install_probe(const fs::path& folder) {
  if (contains(folder.string(), ":")) return false;  // PYTHONPATH cannot hold it.
  try {
    for (const auto& [path, text] : kFiles) {
      if (read_file(folder / path) == text) continue;  // Its date keeps its bytecode valid.
      make_directories((folder / path).parent_path());
      replace_file(folder / path, text);
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool has_probe(const fs::path& folder) {
  return !folder.empty() && access((folder / "sitecustomize.py").c_str(), R_OK) == 0;
}

void inject_probe(const fs::path& folder, int slot, Environment& environment) {
  erase_matching(environment, {"MUSTER_PROBE_*"});
  if (folder.empty()) return;
  environment["MUSTER_PROBE_SLOT"] = std::to_string(slot);
  std::string& path = environment["PYTHONPATH"];
  path = path.empty() ? folder.string() : folder.string() + ":" + path;
}

}  // namespace muster
