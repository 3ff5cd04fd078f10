#include "backends/staging/copier.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backends/staging/environments.h"
#include "common/crypto.h"

namespace muster {
namespace {

using Kind = PackedFile::Kind;

bool clone(const fs::path& source, const fs::path& path) {
  const Fd from(open(source.c_str(), O_RDONLY | O_CLOEXEC));
  const Fd to(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (from && to && ioctl(to.get(), FICLONE, from.get()) == 0) return true;
  if (to) unlink(path.c_str());
  return false;
}

// A script may look for its newest checkpoint.
void keep_date(const fs::path& source, const fs::path& path) {
  std::error_code error;
  const auto date = fs::last_write_time(source, error);
  if (!error) fs::last_write_time(path, date, error);
}

}  // namespace

bool can_clone(const fs::path& file, const fs::path& folder) {
  const fs::path trial = folder / (".draft-" + random_name(10));
  return clone(file, trial) && unlink(trial.c_str()) == 0;
}

void copy_packed(const std::vector<Packed>& files, const fs::path& root) {
  bool clones = true;
  for (const auto& [file, source, is_venv] : files) {
    const fs::path path = root / file.path;
    make_directories(file.kind == Kind::Folder ? path : path.parent_path());
    if (is_venv) imitate_venv(source, path);
    std::error_code error;
    if (file.kind == Kind::Link) fs::create_symlink(file.key, path, error);
    if (file.kind == Kind::File) {
      clones = clones && clone(source, path);
      if (clones) {
        fs::permissions(path, fs::status(source, error).permissions(), error);
      } else {
        fs::copy_file(source, path, error);
      }
      keep_date(source, path);
    }
    // Another run may be replacing its own outputs.
    if (!error || (file.is_data && access(source.c_str(), R_OK) != 0)) continue;
    throw Error(ErrorKind::System,
                formatted("cannot copy {}: {}", source.string(), error.message()), {},
                error.value());
  }
  for (const Packed& packed : files) {
    if (packed.file.kind == Kind::Folder) keep_date(packed.source, root / packed.file.path);
  }
}

}  // namespace muster
