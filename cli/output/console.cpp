#include "cli/output/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

#include "common/command_line.h"
#include "common/os/environment.h"
#include "common/os/fd.h"

namespace muster {
namespace {

// A line that wraps could not be erased.
std::string fit_to_terminal(const std::string& line) {
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  std::size_t end = 0;
  for (int room = (known ? size.ws_col : 80) - 1; end < line.size();) {
    const std::size_t length = std::max<std::size_t>(utf8_length(line.substr(end, 4)), 1);
    const bool wide = static_cast<unsigned char>(line[end]) >= 0xE3;  // East Asian text and emoji
    room -= wide ? 2 : 1;
    if (room < 0) break;
    end += length;
  }
  return line.substr(0, end);
}

}  // namespace

bool is_in_background(int fd) {
  const pid_t owner = tcgetpgrp(fd);
  return owner > 0 && owner != getpgrp();
}

Console::Console()
    : live_(isatty(STDERR_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && setting("TERM") != "dumb") {
}

void Console::output(std::string_view lines) {
  const std::lock_guard lock(mutex_);
  erase();
  if (!write_all(STDOUT_FILENO, lines) && errno == EPIPE) lost_reader_ = true;
  unfinished_.clear();
}

void Console::say(const std::string& lines) {
  // A pipe's reader may have stopped reading, with output() waiting for it.
  if (!live_) return print_error(lines);
  const std::lock_guard lock(mutex_);
  erase();
  print_error(lines);
  draw();
}

void Console::show_unfinished(const std::string& line) {
  const std::lock_guard lock(mutex_);
  unfinished_ = line;
  draw();
}

void Console::show_progress(const std::string& line) {
  if (!live_) return;
  const std::lock_guard lock(mutex_);
  progress_ = line;
  draw();
}

void Console::erase() {
  if (!drawn_.empty() && !is_in_background(STDERR_FILENO)) print_error("\r\x1b[K");
  drawn_.clear();
}

// Only when it has changed, so that what a person types after a prompt stays where it is.
void Console::draw() {
  if (is_in_background(STDERR_FILENO)) return drawn_.clear();
  const bool dim = unfinished_.empty() && !progress_.empty() && !setting("NO_COLOR");
  std::string line = fit_to_terminal(unfinished_.empty() ? progress_ : unfinished_);
  if (dim) line = "\x1b[2m" + line + "\x1b[0m";
  if (line == drawn_) return;
  print_error("\r" + line + "\x1b[K");
  drawn_ = std::move(line);
}

}  // namespace muster
