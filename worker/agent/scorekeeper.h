#pragma once

#include "jobspec/metric_text.h"
#include "worker/agent/log_file.h"
#include "worker/protocol/messages.h"

namespace muster {

// Rank 0's metrics in one attempt, wherever they come from: their history, and the score.
class Scorekeeper {
 public:
  // With no `log`, as in a pod, a part of the history is kept in memory.
  // A script is taken to resume from its checkpoint, so the count goes on from `earlier`.
  Scorekeeper(const JobSpec& spec, int attempt, fs::path log,
              const std::optional<Score>& earlier = {});

  // These return the reports that count. A script may print a metric, log it and report it too, so
  // each name is taken only from the surest source that has given it.
  std::vector<Progress> read_output(std::string_view piece);
  Progress take(Progress progress);

  // Whether the score has reached a milestone, or diverged, since the last call.
  bool take_news() { return std::exchange(has_news_, false); }
  [[nodiscard]] const std::optional<Score>& score() const { return score_; }
  [[nodiscard]] std::vector<MetricReport> history() const;

 private:
  [[nodiscard]] Progress metrics_in(std::string_view line) const;
  bool admits(const std::string& name, MetricSource source);
  void keep_score(const Progress& progress);
  void keep(MetricReport report);

  MetricsSpec spec_;
  std::map<std::string, MetricPattern> patterns_;
  Words variables_;  // of the job: one that is echoed is no metric, and may be a secret
  int attempt_;
  fs::path log_path_;
  std::int64_t log_limit_;
  std::optional<LogFile> log_;
  std::string unfinished_;
  std::map<std::string, MetricSource> sources_;
  std::optional<Score> score_;
  bool has_news_ = false;
  std::vector<MetricReport> some_;  // every `stride_`th
  std::optional<MetricReport> newest_;
  std::int64_t reports_ = 0, stride_ = 1;
  std::size_t values_kept_ = 0;
};

}  // namespace muster
