#include "storage/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "base/descriptor.h"
#include "storage/file_error.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_unwritable(const fs::path& file) {
  const char* cause = std::strerror(errno);
  throw FileError(file, cause, "check that its folder is writable and has room");
}

}  // namespace

SharedBytes map_file(const fs::path& file) {
  const auto unreadable = [&](const char* cause) {
    return FileError(file, cause, "check that it is a file that you can read");
  };
  // Without O_NONBLOCK, a pipe would wait for a writer.
  const Descriptor input(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!input || ::fstat(input.get(), &status) != 0) throw unreadable(std::strerror(errno));
  if (S_ISDIR(status.st_mode)) throw unreadable(std::strerror(EISDIR));
  if (!S_ISREG(status.st_mode)) throw unreadable("not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, input.get(), 0);
  if (start == MAP_FAILED) throw unreadable(std::strerror(errno));
  return {.view = {static_cast<const char*>(start), size},
          .owner = std::shared_ptr<void>(start, [size](void* held) { ::munmap(held, size); })};
}

void write_durably(const fs::path& file, std::span<const std::string_view> pieces) {
  const Descriptor output(::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!output) throw_unwritable(file);
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = ::write(output.get(), rest.data(), rest.size());
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) throw_unwritable(file);
      rest.remove_prefix(static_cast<std::size_t>(written));
    }
  }
  if (::fsync(output.get()) != 0) throw_unwritable(file);
}

void sync_folder(const fs::path& folder) {
  const Descriptor names(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some file systems cannot sync a folder, and say EINVAL.
  if (!names || (::fsync(names.get()) != 0 && errno != EINVAL)) throw_unwritable(folder);
}

}  // namespace muster::runtime
