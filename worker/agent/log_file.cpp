#include "worker/agent/log_file.h"

#include <unistd.h>

#include <mutex>

#include "common/error.h"
#include "common/os/background.h"
#include "common/text/text.h"
#include "jobspec/api/log_parts.h"

namespace muster {
namespace {

constexpr int kPartsKept = 4;
// Kept free in each part, for the rest of a line that is under way when it fills.
constexpr std::size_t kRoomForALine = 4096;

}  // namespace

class LogFile::Writer {
 public:
  Writer(fs::path path, std::int64_t limit)
      : path_(std::move(path)), part_limit_(limit / kPartsKept - kRoomForALine) {}

  void open();
  void append(std::string_view text);
  [[nodiscard]] std::string error() const {
    const std::lock_guard lock(mutex_);
    return error_;
  }

 private:
  void write(std::string_view text);
  bool try_to_write(std::string_view text);
  void begin_next_part();

  fs::path path_;
  std::size_t part_limit_;
  int part_ = 0;
  Fd file_;
  std::size_t size_ = 0;
  std::size_t dropped_ = 0;
  mutable std::mutex mutex_;
  std::string error_;
};

LogFile::LogFile(fs::path path, std::int64_t limit)
    : writer_(std::make_shared<Writer>(std::move(path), limit)) {
  disk_queue().post([writer = writer_] { writer->open(); });
}

// Closing the file can stall too.
LogFile::~LogFile() {
  if (writer_) disk_queue().post([writer = std::move(writer_)] {});
}

void LogFile::append(std::string_view text) {
  disk_queue().post([writer = writer_, text = std::string(text)] { writer->append(text); },
                    text.size());
}

std::string LogFile::error() const { return writer_->error(); }

void LogFile::Writer::open() {
  // `setup` runs again, into the same log, when an agent is replaced.
  if (path_exists(path_)) {
    const std::vector<int> parts = later_log_parts(path_.parent_path())[path_.filename()];
    if (!parts.empty()) part_ = parts.back();
  }
  try_to_write("");
}

void LogFile::Writer::append(std::string_view text) {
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

void LogFile::Writer::write(std::string_view text) {
  if (text.empty()) return;
  const std::string gap =
      dropped_ == 0 ? ""
                    : formatted("\n[muster] {} were lost here: {}\n",
                                counted(static_cast<std::int64_t>(dropped_), "byte"), error_);
  dropped_ =
      try_to_write(gap.empty() ? text : gap + std::string(text)) ? 0 : dropped_ + text.size();
}

bool LogFile::Writer::try_to_write(std::string_view text) {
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
    file_.close();
    const std::lock_guard lock(mutex_);
    error_ = error.what();
    return false;
  }
}

void LogFile::Writer::begin_next_part() {
  file_.close();
  size_ = 0;
  if (const int oldest = ++part_ - (kPartsKept - 1); oldest > 0)
    unlink(log_part(path_, oldest).c_str());
}

}  // namespace muster
