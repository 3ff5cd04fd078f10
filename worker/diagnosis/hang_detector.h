// Applies the rules to a running attempt, and keeps the time for them. It does no I/O.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/usual_pauses.h"

namespace muster {

class HangDetector {
 public:
  struct Findings {
    std::optional<Verdict> proven = {};     // the job cannot go on
    std::optional<Verdict> timed_out = {};  // it has stalled for `stallTimeout`
    std::vector<Verdict> passing = {};      // warnings that hold just now, and may cease to
    std::vector<Verdict> lasting = {};
    std::vector<Evidence> places = {};
    Duration stalled_for = 0s;  // once that is `stallWarning` or more
  };

  // To be called several times a second. A longer gap is taken for a suspension, and not counted.
  Findings look(AttemptSnapshot snapshot, Instant time);
  // Before each look while a rank is in a debugger, so that nothing falls due.
  void restart_timers() {
    tracks_.clear();
    trial_.reset();
    alone_for_ = 0s;
  }
  // The warnings on an attempt whose ranks have all finished.
  static std::vector<Verdict> last_look(const AttemptSnapshot& snapshot);

  // What held the job up, for as long as its culprits have not moved.
  [[nodiscard]] const std::optional<Verdict>& last_stall() const { return last_stall_; }

 private:
  struct Track {
    std::string pulse = {};
    StallTimers timers = {};
  };
  struct Trial {
    Reason reason;
    Duration age = 0s;
    std::map<int, std::pair<std::string, std::int64_t>> witnesses = {};  // pulse and beat
  };

  void start_over();
  void keep_time(AttemptSnapshot& snapshot, Duration passed);
  bool stands(const AttemptSnapshot& snapshot, const Proof* proof, Duration passed);
  // Returns the warning that is due.
  std::optional<Verdict> watch_stalls(const AttemptSnapshot& snapshot, const Waits& waits,
                                      const Proof* suspicion, Findings& findings);
  void warn_of_stall(const AttemptSnapshot& snapshot, std::optional<Verdict> due, Duration passed);

  std::optional<Instant> looked_at_;
  std::vector<Track> tracks_;
  std::optional<Trial> trial_;
  UsualPauses usual_pauses_;
  std::optional<Verdict> last_stall_, warned_stall_, straggler_;
  int last_stall_of_ = 0;  // the size of its world
  std::string next_location_;
  Duration at_next_location_ = 0s, alone_for_ = 0s;
  std::set<std::size_t> found_faults_;  // by their rules' numbers
};

}  // namespace muster
