#pragma once

#include <deque>

#include "backends/kubernetes/kept_log.h"
#include "store/log_query.h"

namespace muster {

// A reader's place in one pod's log, which it may have from the kubelet many times over, and at
// last from the copy that was kept. It gives each line once, and says where some are missing. No
// I/O.
class LogCursor {
 public:
  LogCursor(int launch, int node, const LogQuery& query);

  // Begins a reading from the kubelet, and gives the parameters that go on from the last.
  std::map<std::string, std::string> begin();
  // Takes a piece of it. No more lines come while `has_gap`, until `pass_gap`.
  std::string add(std::string_view piece);
  // The reading does not start where the last ended, or where the log does.
  [[nodiscard]] bool has_gap() const { return has_gap_; }
  std::string pass_gap();
  // Whether the kept copy goes back as far as the reading does, and so has all that it has.
  [[nodiscard]] bool reaches_gap(const KeptLog& log) const;
  // Whether the reading has come to a line that it should start with.
  [[nodiscard]] bool is_joined() const { return is_joined_; }
  // What follows its last line. A kubelet that has lost the file says so here, with status 200.
  [[nodiscard]] const std::string& leftover() const { return unread_; }

  // What the kept copy has beyond this place.
  [[nodiscard]] std::string rest_of(const KeptLog& log) const;
  // For when there is no more to be had.
  [[nodiscard]] std::string note_loss(const std::string& cause) const;
  [[nodiscard]] bool has_read() const { return !last_time_.empty(); }

 private:
  bool is_repeated(std::string_view time);
  void take(std::string_view time, std::string_view line, std::string& lines);
  void give(std::string_view line, std::string& lines) const;
  [[nodiscard]] std::optional<std::size_t> place_in(const KeptLog& log, const Strings& lines) const;
  [[nodiscard]] std::string note_cut(const KeptLog& log, std::size_t place) const;

  std::string heading_, name_, prefix_;
  std::optional<int> tail_;
  std::string unread_;
  // A container runtime may give several lines one time.
  std::string last_time_;
  int read_at_last_time_ = 0, to_skip_ = 0;
  bool is_catching_up_ = false, is_joined_ = false, has_gap_ = false;
  std::optional<std::int64_t> count_;  // of the lines so far, if they are known to be all
  std::deque<std::string> recent_;
};

}  // namespace muster
