#pragma once

#include <functional>
#include <memory>
#include <set>

#include "backends/kubernetes/api.h"
#include "backends/kubernetes/job_resource.h"
#include "backends/kubernetes/pod_state.h"
#include "controller/home/log_reader.h"

namespace muster {

// A job's logs, from its pods, in which the agents have already put a prefix on each line.
class PodLogs {
 public:
  struct Look {
    std::vector<PodState> pods;
    bool job_is_over = false;
  };

  PodLogs(std::shared_ptr<KubernetesApi> api, const JobResource& job, LogQuery query,
          std::function<Look()> look);
  PodLogs(PodLogs&&) = default;
  ~PodLogs();

  // As LogReader's.
  std::optional<std::string> next();

 private:
  struct Shared;
  void open_new_pods();

  std::shared_ptr<Shared> shared_;
  std::string name_space_;
  LogQuery query_;
  std::optional<int> only_node_;
  std::function<Look()> look_;
  std::set<std::string> opened_;
  Instant next_look_;
  std::optional<Instant> over_since_;
  bool all_opened_ = false;
};

}  // namespace muster
