#pragma once

#include <atomic>
#include <mutex>
#include <string>

namespace muster {

// Whether `fd` is a terminal that the shell has given to another command, as after `&` or `bg`.
bool is_in_background(int fd);

// The screen of `muster run`: the ranks' lines on standard output, muster's own on standard error,
// and on a terminal one last line that is redrawn in place. It may be used from several threads.
class Console {
 public:
  Console();

  // Whether a person is there to see an unfinished line, such as a debugger's prompt.
  [[nodiscard]] bool is_live() const { return live_; }
  void output(std::string_view lines);
  // Whether standard output is a pipe that nobody reads any more.
  [[nodiscard]] bool has_lost_its_reader() const { return lost_reader_; }
  void say(const std::string& lines);
  // A rank's unfinished line takes the place of the progress line. Empty text removes either.
  void show_unfinished(const std::string& line);
  void show_progress(const std::string& line);

 private:
  void erase();
  void draw();

  bool live_;
  std::atomic<bool> lost_reader_ = false;
  std::mutex mutex_;
  std::string unfinished_, progress_, drawn_;
};

}  // namespace muster
