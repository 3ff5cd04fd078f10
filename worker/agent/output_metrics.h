#pragma once

#include <deque>

#include "common/text/redactor.h"
#include "jobspec/api/spec.h"
#include "jobspec/plan/metric_text.h"

namespace muster {

// A line of output that holds metrics.
struct PrintedReport {
  int rank = 0;
  std::map<std::string, Reading> readings = {};
  bool is_in_words = false;  // as "loss: 0.3" is, which is less sure than "loss=0.3"
  TrainingPoint point = {};
  bool has_own_point = false;  // or else `point` is from the lines before it
  std::string wording = {};    // its letters
  int speakers = 1;            // how many ranks may each print it, with nothing to tell them apart
  bool is_copy = false;        // of what another of those has just printed
  Instant time = {};
};

// Finds metrics in the output of the first node's command. Under `launch: node` its ranks share
// stream 0, unless their probes take streams of their own.
class OutputMetrics {
 public:
  OutputMetrics(const JobSpec& spec, const Redactor& redactor);

  void expect_own_streams() { ranks_ = 1; }
  std::vector<PrintedReport> read(int rank, std::string_view piece, Instant time);
  // The last lines, if they have no end.
  std::vector<PrintedReport> finish(Instant time);

  [[nodiscard]] bool has_pattern(const std::string& name) const { return patterns_.contains(name); }

 private:
  struct Stream {
    std::string unfinished;
    TrainingPoint point;
  };
  struct Recent {
    std::string values;
    Instant time;
    int copies = 1;
  };
  using Readings = std::map<std::string, Reading>;

  void drop_variables(std::string_view line, Readings& readings) const;
  [[nodiscard]] Readings readings_in(std::string_view line) const;
  void add(PrintedReport report, std::vector<PrintedReport>& found);
  void read_line(int rank, std::string_view line, Instant time, std::vector<PrintedReport>& found);
  bool is_copy(const PrintedReport& report);

  const Redactor& redactor_;
  bool reads_any_name_;
  std::string objective_;
  int ranks_;  // that share stream 0
  std::map<std::string, MetricPattern> patterns_;
  Strings variables_;  // of the job: one that is echoed is no metric
  std::map<int, Stream> streams_;
  std::deque<Recent> recent_;
};

}  // namespace muster
