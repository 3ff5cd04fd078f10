#pragma once

#include <functional>
#include <memory>
#include <set>

#include "backends/kubernetes/pod_state.h"
#include "common/os/text_channel.h"
#include "store/log_query.h"

namespace muster {

// A job's logs, from its pods, in which the agents have already put a prefix on each line.
class PodLogs {
 public:
  struct Look {
    std::vector<PodState> pods;
    bool job_is_over = false;
  };

  PodLogs(std::shared_ptr<KubernetesApi> api, const TrainingJob& job, LogQuery query,
          std::function<Look()> look);

  // More lines; "" if there are none yet; nothing at the end.
  std::optional<std::string> next();

 private:
  void open_new_pods();

  std::shared_ptr<KubernetesApi> api_;
  TextChannel channel_;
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
