#pragma once

#include <optional>
#include <string>

#include "backends/kubernetes/api.h"
#include "jobspec/api/records.h"

namespace muster {

constexpr const char* kMemoryHint = "Raise `memoryPerRank`. What is in /dev/shm counts too.";

// What matters of one of a job's pods. Thousands are kept, so it is small.
struct PodState {
  enum class Worker { Waiting, Running, Ended };

  std::string name;
  std::string machine;  // empty until it is scheduled
  int launch = 0;
  int node = 0;
  Timestamp created_at;
  std::optional<Timestamp> scheduled_at;
  bool finished = false;       // every container has ended, or never will start
  bool has_deadline = false;   // it has been told to stop
  bool held = false;           // by our finalizer
  bool held_by_kueue = false;  // which counts it against a quota
  bool awaits_kueue = false;
  bool is_stuck = false;    // something is wrong, and it does not merely wait its turn
  bool lacks_room = false;  // on some node that it could otherwise have
  std::string wait;         // why it has not started: "cannot be scheduled: ..."

  std::optional<Timestamp> deleted_at, due_at;  // when its deletion was asked for, and is due
  std::optional<Timestamp> unreachable_since;
  std::optional<Verdict> loss;   // the cluster has taken it away
  std::optional<Verdict> fault;  // it failed, and would again
  std::string rejection;         // its kubelet's reason for not starting it
  std::string stopped_by_kueue;  // why, if Kueue means the job to stay stopped

  Worker worker = Worker::Waiting;
  std::optional<Timestamp> worker_started_at;
  int exit_code = 0;
  bool out_of_memory = false;  // Some process of the worker was killed for it.
  std::string last_word;       // the worker's termination message

  // As far as its kubelet has said.
  [[nodiscard]] bool may_have_ranks() const {
    return !finished && !machine.empty() && worker != Worker::Ended;
  }
  static PodState from(const Value& pod);
};

// Of every launch of the job.
std::vector<PodState> list_pods(KubernetesApi& api, const std::string& name_space,
                                const std::string& id);

}  // namespace muster
