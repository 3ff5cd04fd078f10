#pragma once

#include "worker/agent/log_file.h"
#include "worker/agent/output_metrics.h"
#include "worker/agent/report_counter.h"
#include "worker/protocol/messages.h"

namespace muster {

// A node's metrics in one attempt: their history, and the score. They are rank 0's, and what any
// rank logs through a library.
class MetricsCollector {
 public:
  // What the attempts before have reported, from which the count goes on.
  struct Earlier {
    std::optional<Score> score;
    ReportCounter::Values values;
  };

  // With no `log`, as in a pod, a part of the history is kept in memory.
  MetricsCollector(const JobSpec& spec, const Redactor& redactor, int attempt, fs::path log,
                   Earlier earlier = {});

  // These return the reports that count. A script may print a metric, log it and report it too, so
  // each name is taken only from the surest source, and the lowest rank, that has given it.
  std::vector<Progress> read_output(std::string_view piece, int rank = 0, Instant time = now());
  Progress take(Progress progress);
  // From a library. What a rank other than the node's first logs is deferred.
  std::vector<Progress> take_logged(Progress progress, int local_rank, Instant time = now());
  // What other ranks gave a while ago, and the first did not.
  std::vector<Progress> take_deferred(Instant time);
  // A last line with no end may have been cut short, if its process was killed.
  std::vector<Progress> finish(bool is_last_line_whole);

  void expect_own_streams() { output_.expect_own_streams(); }
  // Whether the score has reached a milestone, or gone wrong, since the last call.
  bool take_news();
  [[nodiscard]] const std::optional<Score>& score() const { return counter_.score(); }
  [[nodiscard]] const ReportCounter::Values& counted_values() const { return counter_.values(); }
  [[nodiscard]] std::vector<MetricReport> history() const;

 private:
  using Source = std::pair<MetricSource, int>;  // and the rank, negated, so that more is surer

  struct Logged {
    Progress progress;
    int local_rank;
    Instant time;
  };

  [[nodiscard]] bool has_room_for(const std::string& name, MetricSource source) const;
  Progress take_from(Progress progress, int local_rank);
  [[nodiscard]] bool is_objective(const std::string& name) const;
  std::vector<Progress> take_printed(std::vector<PrintedReport> reports);
  [[nodiscard]] Progress progress_in(const PrintedReport& report) const;
  bool admits(const std::string& name, Source source);
  Progress take(Progress progress, Source source, Mention mention);
  void keep(MetricReport report);

  MetricsSpec spec_;
  ReportCounter::Values earlier_values_;
  OutputMetrics output_;
  ReportCounter counter_;
  int attempt_;
  fs::path log_path_;
  std::int64_t log_limit_;
  std::optional<LogFile> log_;
  std::map<std::string, Source> sources_;
  std::deque<PrintedReport> deferred_;
  std::deque<Logged> deferred_logged_;
  Score told_;
  std::vector<MetricReport> some_;  // every `stride_`th
  std::optional<MetricReport> newest_;
  std::int64_t reports_ = 0, stride_ = 1;
  std::size_t values_kept_ = 0;
};

}  // namespace muster
