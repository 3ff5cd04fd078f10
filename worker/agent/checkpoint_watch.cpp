#include "worker/agent/checkpoint_watch.h"

#include <sys/stat.h>

#include <thread>

#include "common/text/text.h"
#include "store/checkpoint_files.h"

namespace muster {
namespace {

// A restart waits for the look, and the folder may be on NFS.
constexpr int kMostEntries = 2000;
constexpr Duration kPatience = 5s;

std::optional<std::uint64_t> fingerprint_of(const fs::path& folder) {
  std::uint64_t sum = 0;
  int entries = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (++entries > kMostEntries) return std::nullopt;
    struct stat about {};
    const fs::path& path = entry->path();
    if (is_a_loggers(path) || lstat(path.c_str(), &about) != 0 || S_ISDIR(about.st_mode)) continue;
    sum += std::hash<std::string>()(formatted("{} {} {}.{}", path.string(), about.st_size,
                                              about.st_mtim.tv_sec, about.st_mtim.tv_nsec));
  }
  return error ? std::nullopt : std::optional(sum);
}

}  // namespace

CheckpointWatch::CheckpointWatch(fs::path folder)
    : folder_(std::move(folder)), fingerprint_(look()) {}

std::optional<std::uint64_t> CheckpointWatch::look() {
  if (looking_.valid() && looking_.wait_for(0s) != std::future_status::ready) return std::nullopt;
  std::packaged_task task([folder = folder_] { return fingerprint_of(folder); });
  looking_ = task.get_future();
  std::thread(std::move(task)).detach();
  return looking_.wait_for(kPatience) == std::future_status::ready ? looking_.get() : std::nullopt;
}

bool CheckpointWatch::has_changed() {
  const auto before = std::exchange(fingerprint_, look());
  return !fingerprint_ || fingerprint_ != before;
}

}  // namespace muster
