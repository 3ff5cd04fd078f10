#include "store/checkpoint_files.h"

#include <set>

#include "common/os/environment.h"

namespace muster {

bool is_a_loggers(const fs::path& file) {
  static const Strings extensions{".log", ".out", ".err", ".csv", ".jsonl", ".yaml", ".wandb"};
  return contains(extensions, file.extension().string()) ||
         file.filename().string().starts_with("events.out.tfevents");
}

std::optional<Strings> kinds_of_checkpoints(const fs::path& folder) {
  constexpr std::size_t kMostKinds = 16;
  std::set<std::string> kinds;
  std::error_code error, ignored;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (fs::is_directory(entry->symlink_status(ignored)) || is_a_loggers(entry->path())) continue;
    // Not the .31 of loss=0.31, nor a number in a series.
    const std::string kind = entry->path().extension();
    const bool is_word = kind.size() > 1 && kind.size() < 16 && is_variable_name(kind.substr(1));
    if (kinds.size() < kMostKinds) kinds.insert(is_word ? kind : "");
  }
  if (error && error != std::errc::no_such_file_or_directory) return std::nullopt;
  return Strings(kinds.begin(), kinds.end());
}

}  // namespace muster
