#include "worker/agent/checkpoint_watch.h"

#include <sys/stat.h>

#include "common/text.h"

namespace muster {
namespace {

// A restart waits for the look, and the folder may be on NFS.
constexpr int kMostEntries = 2000;

bool is_a_loggers(const fs::path& file) {
  static const Words extensions{".log", ".out", ".err", ".csv", ".jsonl", ".yaml", ".wandb"};
  return contains(extensions, file.extension().string()) ||
         file.filename().string().starts_with("events.out.tfevents");
}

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
    : folder_(std::move(folder)), fingerprint_(fingerprint_of(folder_)) {}

bool CheckpointWatch::has_changed() {
  const auto before = std::exchange(fingerprint_, fingerprint_of(folder_));
  return !fingerprint_ || fingerprint_ != before;
}

}  // namespace muster
