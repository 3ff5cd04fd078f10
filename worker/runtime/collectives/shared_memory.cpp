#include "collectives/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <string>
#include <system_error>

namespace muster::runtime {
namespace {

[[noreturn]] void give_up(const std::string& what) {
  throw std::system_error(errno, std::generic_category(),
                          "cannot " + what + " shared memory (MUSTER_SHARED_MEMORY=off avoids it)");
}

struct flock lock_on(int index) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = index;
  lock.l_len = 1;
  return lock;
}

}  // namespace

Descriptor create_shared_memory(std::size_t bytes) {
  Descriptor file(memfd_create("muster-collectives", MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) give_up("create");
  return file;
}

std::shared_ptr<std::byte> map_shared_memory(const Descriptor& file, std::size_t bytes) {
  static std::mutex mutex;
  static std::map<ino_t, std::weak_ptr<std::byte>> mappings;

  struct stat facts {};
  if (fstat(file.get(), &facts) != 0) give_up("examine");
  const std::lock_guard lock(mutex);
  std::erase_if(mappings, [](const auto& entry) { return entry.second.expired(); });
  if (auto known = mappings[facts.st_ino].lock()) return known;

  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) give_up("map");
  std::shared_ptr<std::byte> mapping(static_cast<std::byte*>(address),
                                     [bytes](std::byte* start) { munmap(start, bytes); });
  mappings[facts.st_ino] = mapping;
  return mapping;
}

// Such a lock belongs to an opening of the file, and the one that was passed round is everybody's.
Presence::Presence(const Descriptor& file, int index)
    : file_(open(("/proc/self/fd/" + std::to_string(file.get())).c_str(), O_RDWR | O_CLOEXEC)) {
  struct flock lock = lock_on(index);
  if (!file_ || fcntl(file_.get(), F_OFD_SETLK, &lock) != 0) give_up("lock");
}

bool Presence::is_held(int index) const {
  struct flock lock = lock_on(index);
  return fcntl(file_.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

}  // namespace muster::runtime
