#include "worker/leader/reserve.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/text/text.h"

namespace muster {

Reserve::Reserve(const fs::path& stem, int files, std::size_t bytes_each)
    : bytes_each_(bytes_each) {
  for (int index = 0; index < files; ++index) {
    const fs::path path = formatted("{}-{}", stem.string(), index);
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (file && posix_fallocate(file.get(), 0, static_cast<off_t>(bytes_each)) == 0) {
      files_.push_back(path);
    } else {
      unlink(path.c_str());
    }
  }
}

bool Reserve::spend_on(const fs::path& path, std::string_view content) {
  if (files_.empty()) return false;
  const fs::path room = files_.back();
  Fd file(open(room.c_str(), O_WRONLY | O_CLOEXEC));
  const bool written =
      file && write_all(file.get(), content) && ftruncate(file.get(), std::ssize(content)) == 0 &&
      fdatasync(file.get()) == 0 && file.close_written() && rename(room.c_str(), path.c_str()) == 0;
  if (written) files_.pop_back();
  return written;
}

void Reserve::release() {
  for (const fs::path& path : std::exchange(files_, {})) unlink(path.c_str());
}

}  // namespace muster
