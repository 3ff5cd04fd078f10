#pragma once

#include <set>

#include "cli/output/console.h"
#include "jobspec/api/document.h"

namespace muster {

// Says what is new each time that it is shown a job or a sweep that goes on.
class StatusPrinter {
 public:
  explicit StatusPrinter(Console& console) : console_(console) {}

  void show(const Document& document);
  // How it ended, without the warnings that have been shown.
  void show_end(const Document& document);

 private:
  void say(const std::string& line);
  void show_job(const JobStatus& status);
  void show_warning(const Verdict& warning, bool job_has_ended);
  void show_breakpoints(const JobStatus& status);
  void show_trials(const Sweep& sweep);

  Console& console_;
  Instant quiet_until_ = now() + 1s;
  std::string shown_wait_, shown_why_cold_;
  int shown_attempt_ = 0;
  bool is_out_of_touch_ = false;
  std::set<std::string> shown_warnings_;
  std::set<int> shown_breakpoints_;  // by rank
  std::map<int, std::string> shown_trials_;
};

// How it ended, or why it waits.
std::string explanation(const Document& document);

}  // namespace muster
