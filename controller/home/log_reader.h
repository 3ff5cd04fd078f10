#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "common/text/line_joiner.h"
#include "controller/home/controller.h"
#include "store/log_query.h"

namespace muster {

// Merges a job's logs into whole lines, each with its rank, attempt by attempt. Of a progress bar
// it gives the last state, and one now and then while the bar runs. Its memory is bounded.
class LogReader {
 public:
  LogReader(JobDirectory job, LogQuery query, std::function<bool()> job_is_over);

  // More lines; "" if there are none yet; nothing at the end.
  std::optional<std::string> next();
  // The unfinished line that the lowest rank is on, for a terminal. Asking for it ends the
  // occasional copies of progress bars.
  std::string live_line();

 private:
  // The logs that are written at one time. Attempt 0 is a launch's `setup`.
  struct Group {
    int launch = 0, attempt = 0;
    auto operator<=>(const Group&) const = default;
  };
  struct File {
    fs::path path;
    LineJoiner joiner;
    int part = 0;
    std::uint64_t offset = 0;  // within that part
    std::vector<int> later_parts = {};
  };

  [[nodiscard]] std::vector<Group> groups() const;
  void find_files();
  bool read_files(std::string& lines);
  bool read_file(File& file, std::string& lines);
  static void seek_to_tail(File& file, int lines);
  void finish_lines(std::string& lines);

  JobDirectory job_;
  LogQuery query_;
  std::function<bool()> job_is_over_;
  Group group_;
  std::map<int, File> files_;
  int turn_ = 0;  // the rank to read first
  bool over_ = false, done_ = false, copies_bars_ = true;
};

LogReader read_logs(Controller& controller, const std::string& id, const LogQuery& query);

}  // namespace muster
