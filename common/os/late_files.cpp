#include "common/os/late_files.h"

#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/os/pauses.h"
#include "common/os/signals.h"

namespace muster {
namespace {

// NFS, FUSE, CIFS, SMB2, Lustre, GPFS, Ceph, BeeGFS, PanFS, Weka, 9P and two of AFS.
constexpr std::array<std::uint32_t, 13> kNetworkFileSystems{
    0x6969,     0x65735546, 0xff534d42, 0xfe534d42, 0x0bd00bd0, 0x47504653, 0x00c36400,
    0x19830326, 0xaad7aaea, 0x18031977, 0x01021997, 0x5346414f, 0x6b414653};

fs::path nearest_that_exists(fs::path path) {
  while (!path_exists(path) && path.has_relative_path()) path = path.parent_path();
  return path.empty() ? "." : path;
}

}  // namespace

bool may_show_files_late(const fs::path& path) {
  struct statfs about {};
  return statfs(nearest_that_exists(path).c_str(), &about) == 0 &&
         std::ranges::count(kNetworkFileSystems, static_cast<std::uint32_t>(about.f_type)) > 0;
}

bool await_files(const fs::path& folder, const std::function<bool()>& have_come) {
  const Pacer pacer(500ms);
  for (Countdown patience(kLongestHidden, 2s); !have_come(); sleep_for(pacer.pause())) {
    if (patience.is_over() || is_pending(SIGTERM)) return false;
    list_directory(nearest_that_exists(folder));  // which refreshes NFS's idea of it
  }
  return true;
}

bool await_file(const fs::path& path) {
  return await_files(path.parent_path(), [&] { return path_exists(path); });
}

}  // namespace muster
