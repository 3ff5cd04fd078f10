#pragma once

#include <functional>

#include "backends/kubernetes/pod_log.h"

namespace muster {

// A job's logs, launch after launch. The agents have already put a prefix on each line.
class PodLogs {
 public:
  struct Look {
    std::vector<PodState> pods;
    std::optional<JobStatus> status;  // nothing: the job has been deleted
  };

  PodLogs(std::shared_ptr<KubernetesApi> api, const TrainingJob& job, LogQuery query,
          std::function<Look()> look);

  // As PodLog's.
  std::optional<std::string> next();

 private:
  void look_again();
  [[nodiscard]] int newest_launch() const;
  [[nodiscard]] int last_launch_that_ran() const;
  [[nodiscard]] bool had_ranks() const;
  void begin_launch(int launch);
  void add_replacements();
  [[nodiscard]] PodLog::Sight sight_of(int node, const PodState* pod) const;
  void read_nodes();

  PodLog::Source source_;
  LogQuery query_;
  std::vector<int> nodes_;
  int first_pods_, most_pods_, next_replacement_ = 0;
  std::function<Look()> look_;
  std::vector<PodState> pods_;
  JobStatus status_;
  Instant next_look_;
  std::optional<Instant> over_since_;
  int launch_ = 0;
  std::map<int, PodLog> unfinished_;  // by node
  std::string heading_, lines_;
};

// Sits out the times when the API server cannot be reached. `source` must bear being asked again.
BodySource across_outages(BodySource source);

}  // namespace muster
