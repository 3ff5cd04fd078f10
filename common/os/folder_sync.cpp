#include "common/os/folder_sync.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "common/error.h"

namespace muster {

void sync_folder(const fs::path& folder) {
  const Fd opened(open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened && fsync(opened.get()) == 0) return;
  // Some file systems cannot do it, and a folder may be ours to write but not to read.
  if (errno == EINVAL || errno == ENOTSUP || errno == EACCES) return;
  throw system_error("sync the folder " + folder.string());
}

void make_lasting_directories(const fs::path& path) {
  if (path.empty() || is_folder(path)) return;
  if (path.parent_path() != path) make_lasting_directories(path.parent_path());
  make_directories(path);
  sync_folder(path.parent_path());
}

}  // namespace muster
