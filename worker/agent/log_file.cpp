#include "worker/agent/log_file.h"

#include <unistd.h>

#include "common/error.h"
#include "common/text.h"
#include "jobspec/log_parts.h"

namespace muster {
namespace {

constexpr int kPartsKept = 4;
// Kept free in each part, for the rest of a line that is under way when it fills.
constexpr std::size_t kRoomForALine = 4096;

}  // namespace

LogFile::LogFile(fs::path path, std::int64_t limit)
    : path_(std::move(path)), part_limit_(limit / kPartsKept - kRoomForALine) {
  // `setup` runs again, into the same log, when an agent is replaced.
  if (path_exists(path_)) {
    const std::vector<int> parts = later_log_parts(path_.parent_path())[path_.filename()];
    if (!parts.empty()) part_ = parts.back();
  }
  try_to_write("");
}

void LogFile::append(std::string_view text) {
  if (size_ + text.size() > part_limit_) {
    const std::size_t room = part_limit_ - std::min(size_, part_limit_);
    std::size_t whole_lines = text.substr(0, room).rfind('\n') + 1;
    if (whole_lines == 0 && size_ <= part_limit_)
      whole_lines = text.substr(0, room + kRoomForALine).find('\n') + 1;
    write(text.substr(0, whole_lines));
    text.remove_prefix(whole_lines);
    begin_next_part();
  }
  write(text);
}

void LogFile::write(std::string_view text) {
  if (text.empty()) return;
  const std::string gap =
      dropped_ == 0 ? ""
                    : formatted("\n[muster] {} were lost here: {}\n",
                                counted(static_cast<std::int64_t>(dropped_), "byte"), error_);
  dropped_ =
      try_to_write(gap.empty() ? text : gap + std::string(text)) ? 0 : dropped_ + text.size();
}

bool LogFile::try_to_write(std::string_view text) {
  const fs::path path = log_part(path_, part_);
  try {
    if (!file_) {
      make_directories(path.parent_path());
      file_ = open_for_append(path);
      size_ = lseek(file_.get(), 0, SEEK_END);
    }
    if (!write_all(file_.get(), text)) throw system_error("write " + path.string());
    size_ += text.size();
    return true;
  } catch (const Error& error) {
    error_ = error.what();
    file_.close();
    return false;
  }
}

void LogFile::begin_next_part() {
  file_.close();
  size_ = 0;
  if (const int oldest = ++part_ - (kPartsKept - 1); oldest > 0)
    unlink(log_part(path_, oldest).c_str());
}

}  // namespace muster
