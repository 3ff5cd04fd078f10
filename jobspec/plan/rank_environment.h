// What each process of an attempt is started with. Nothing here does I/O.
#pragma once

#include <string>
#include <vector>

#include "jobspec/api/status.h"
#include "jobspec/plan/rank_plan.h"
#include "jobspec/plan/visible_gpus.h"

namespace muster {

// Tells an agent in a sweep's allocation how many of its node's GPUs to pass over.
constexpr const char* kFirstGpuVariable = "MUSTER_FIRST_GPU";

// What is the same for every rank of an attempt.
struct AttemptFacts {
  std::string job_id;
  std::string checkpoint_dir;
  Master master;
  int attempt = 1;
  int restarts = 0;

  [[nodiscard]] AttemptFacts next() const {
    return {job_id, checkpoint_dir, master, attempt + 1, restarts + 1};
  }
  static Type describe();
};

// What only a node knows.
struct NodeFacts {
  Environment inherited;  // after `setup`, if there is one
  Strings set_by_setup = {};
  std::string shell = "bash";
  std::string train_program = "muster-train";
  std::string agent_socket = {};
  std::string interface = {};  // the one that reaches the master; empty if unknown
  Strings all_interfaces = {};
  Strings set_by_nccl_conf = {};
  bool has_no_accelerator = false;  // of any make
  GpuMaker gpu_maker = GpuMaker::Nvidia;
};

struct RankProcess {
  int rank = 0;  // under `launch: node`, the node's first
  Strings command;
  Environment environment;
};

// One for each of the node's ranks, or one in all under `launch: node`.
std::vector<RankProcess> rank_processes(const JobSpec& spec, const AttemptFacts& attempt,
                                        const NodePlan& node, const NodeFacts& facts);

// The spec's `env` as `setup` sees it on a node: with the values of the node's first rank.
Environment setup_variables(const JobSpec& spec, const std::string& job_id,
                            const std::string& checkpoint_dir, int node);

// Removes the variables by which srun and mpirun tell a process that it is one of many.
void hide_started_ranks(Environment& environment);

bool is_set_by_muster(const std::string& variable);
std::string params_json(const JobSpec& spec);

}  // namespace muster
