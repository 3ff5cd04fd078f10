#include "worker/agent/source_lines.h"

#include <thread>

#include "common/error.h"
#include "common/os/files.h"

namespace muster {
namespace {

constexpr std::size_t kMostFiles = 100;
constexpr std::size_t kLargestFile = 512 << 10;
constexpr std::size_t kLongestSourceLine = 160;
constexpr Duration kTimeToReadSource = 200ms;

std::shared_future<Strings> read_lines(const fs::path& path) {
  std::packaged_task<Strings()> task([path] {
    try {
      return split(read_file(path, kLargestFile).value_or(""), '\n');
    } catch (const Error&) {
      return Strings{};
    }
  });
  auto lines = task.get_future().share();
  std::thread(std::move(task)).detach();
  lines.wait_for(kTimeToReadSource);
  return lines;
}

}  // namespace

void SourceLines::fill(Frame& frame) {
  if (!frame.own || frame.line < 1 || frame.file.starts_with('<')) return;
  auto file = files_.find(frame.file);
  if (file == files_.end()) {
    if (files_.size() >= kMostFiles) return;
    file = files_.emplace(frame.file, read_lines(fs::path(working_dir_) / frame.file)).first;
  }
  if (file->second.wait_for(0s) != std::future_status::ready) return;
  if (const Strings& lines = file->second.get(); frame.line <= std::ssize(lines))
    frame.source = shorten(printable(trim(lines[frame.line - 1])), kLongestSourceLine);
}

void SourceLines::fill(Stack& stack) {
  for (Frame& frame : stack.frames) fill(frame);
}

void SourceLines::fill(ProcessSnapshot& snapshot) {
  for (Frame* frame : snapshot.frames()) fill(*frame);
}

}  // namespace muster
