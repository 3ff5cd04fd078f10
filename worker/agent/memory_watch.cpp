#include "worker/agent/memory_watch.h"

#include <sys/statvfs.h>

#include "common/error.h"

namespace muster {
namespace {

// A launcher or a DataLoader takes some seconds to notice that its child has been killed.
constexpr std::size_t kSamplesKept = 12;

std::int64_t kills_in(const fs::path& file) {
  for (const auto& line : split(read_or_empty(file), '\n')) {
    if (line.starts_with("oom_kill ")) return parse_integer(line.substr(9)).value_or(0);
  }
  return 0;
}

// In a container, the cgroup is often mounted as the root.
fs::path own_cgroup() {
  fs::path root = "/sys/fs/cgroup", own;
  for (const auto& line : split(read_or_empty("/proc/self/cgroup"), '\n')) {
    const auto v1 = line.find(":memory:/");
    if (v1 != std::string::npos) {
      root /= "memory";
      own = line.substr(v1 + 9);
      break;
    }
    if (line.starts_with("0::/")) own = line.substr(4);
  }
  return is_folder(root / own) ? root / own : root;
}

std::string mebibytes(std::uint64_t bytes) { return formatted("{} MiB", bytes >> 20); }

}  // namespace

MemoryWatch::MemoryWatch() : cgroup_(own_cgroup()) { sample(); }

void MemoryWatch::sample() {
  recent_.push_back({kills_in(cgroup_ / "memory.events") + kills_in(cgroup_ / "memory.oom_control"),
                     kills_in("/proc/vmstat")});
  if (recent_.size() > kSamplesKept) recent_.pop_front();
}

std::string MemoryWatch::limit() const {
  constexpr std::int64_t kNoLimit = std::int64_t{1} << 60;
  for (fs::path group = cgroup_; group.string().starts_with("/sys/fs/cgroup");
       group = group.parent_path()) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      const auto bytes = parse_integer(trim(read_or_empty(group / file))).value_or(kNoLimit);
      if (bytes < kNoLimit) return mebibytes(bytes);
    }
  }
  return {};
}

void MemoryWatch::describe(ProcessReport& process) {
  const Kills before = recent_.front();
  sample();
  const bool is_ours = recent_.back().in_cgroup > before.in_cgroup;
  if (is_ours || recent_.back().on_machine > before.on_machine) {
    const std::string most = is_ours ? limit() : "";
    process.memory_kill = most.empty() ? "the kernel was killing processes for lack of memory"
                                       : "its cgroup may use " + most;
  }
  struct statvfs shm {};
  if (statvfs("/dev/shm", &shm) != 0 || shm.f_blocks == 0) return;
  process.shm_use = formatted("{} free of {}", mebibytes(shm.f_bavail * shm.f_frsize),
                              mebibytes(shm.f_blocks * shm.f_frsize));
  process.shm_full = shm.f_bavail * 50 < shm.f_blocks;
}

}  // namespace muster
