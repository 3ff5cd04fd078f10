#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/environment.h"
#include "common/reflect.h"
#include "jobspec/kubernetes_spec.h"
#include "jobspec/slurm_spec.h"

namespace muster {

constexpr int kMaxRanks = 65536;

enum class BackendKind { Local, Slurm, Kubernetes };
enum class LaunchMode { Rank, Node };
enum class GpuVisibility { Node, Rank };
const Words& names_of(BackendKind);
const Words& names_of(LaunchMode);
const Words& names_of(GpuVisibility);

struct Bytes {
  std::int64_t count = 0;
};
MUSTER_DECLARE_LEAF(Bytes);

// A number, or a ${...} that stands for one.
struct NumberText {
  std::string text;
};
MUSTER_DECLARE_LEAF(NumberText);

struct OptimizerSpec {
  std::string name = "adamw";
  NumberText lr{"0.001"};

  static Type describe();
};

struct RuntimeSpec {
  std::string model = "mlp";
  std::string data;
  NumberText epochs{"2"};
  NumberText batch_size{"64"};
  OptimizerSpec optimizer;
  NumberText seed{"0"};

  static Type describe();
};

struct FailurePolicy {
  int max_restarts = 0;
  int max_disruptions = 10;
  Duration start_timeout = 10min;
  Duration node_timeout = 60s;
  Duration grace_period = 30s;
  Duration stall_warning = 10s;
  std::optional<Duration> stall_timeout = {};

  static Type describe();
};

struct JobSpec {
  Words command;
  std::string shell;
  std::optional<RuntimeSpec> runtime;
  std::map<std::string, Value> params;
  BackendKind backend = BackendKind::Local;
  int nodes = 1;
  int ranks_per_node = 1;
  LaunchMode launch = LaunchMode::Rank;
  std::optional<double> gpus_per_rank;
  GpuVisibility gpu_visibility = GpuVisibility::Node;
  std::optional<int> cpus_per_rank;
  std::optional<Bytes> memory_per_rank;
  Environment env;
  Words pass_env;
  std::string working_dir;
  std::string setup;
  std::string checkpoint_dir;
  std::optional<Duration> time_limit;
  FailurePolicy failure_policy;
  std::optional<SlurmSpec> slurm;
  std::optional<KubernetesSpec> kubernetes;
  std::optional<bool> suspend;
  std::optional<int> ttl_seconds_after_finished;
  std::optional<bool> probe;

  [[nodiscard]] int world_size() const { return nodes * ranks_per_node; }
  [[nodiscard]] bool shares_gpus() const;
  // Whether each rank is made to look like a node of its own.
  [[nodiscard]] bool isolates_ranks() const;
  // How many GPUs each node must be given.
  [[nodiscard]] int gpus_per_node() const;

  static Type describe();
};

}  // namespace muster
