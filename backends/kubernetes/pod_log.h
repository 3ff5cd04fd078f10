#pragma once

#include "backends/kubernetes/log_cursor.h"
#include "backends/kubernetes/pod_state.h"
#include "common/os/text_channel.h"

namespace muster {

// The log of one node in one launch: from its kubelet while that has it, and else as it was kept.
class PodLog {
 public:
  struct Source {
    std::shared_ptr<KubernetesApi> api;
    std::string name_space, id;
    int launch = 1;
    int node = 0;
  };
  // What is known of it just now.
  struct Sight {
    const PodState* pod = nullptr;
    bool may_wait = false;  // for a pod that cannot be read now, and may be later
    bool had_ranks = false;
    bool job_is_over = false;
  };

  PodLog(Source source, const LogQuery& query);

  // More lines; "" if there are none yet; nothing at the end. It may be called again after it has
  // thrown ErrorKind::Unavailable.
  std::optional<std::string> next(const Sight& sight);

 private:
  void open(const PodState& pod);
  std::string read(const Sight& sight);
  std::string cross_gap();
  std::string after_reading(const Sight& sight, const std::string& trouble);
  std::string give_up(const Sight& sight);
  std::optional<KeptLog> find_kept();
  std::string finish_from(const KeptLog& kept);

  Source source_;
  bool follow_;
  LogCursor cursor_;
  std::unique_ptr<TextChannel> reading_;
  bool had_ended_ = false;  // when this reading began
  Instant heard_at_, retry_at_;
  int failures_ = 0;
  bool is_kept_hidden_ = false, is_done_ = false;
};

}  // namespace muster
