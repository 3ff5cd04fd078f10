#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/doc/problem.h"
#include "common/doc/reflect.h"
#include "common/os/environment.h"
#include "common/os/files.h"
#include "jobspec/api/backend_kind.h"
#include "jobspec/api/notify.h"
#include "jobspec/api/status.h"

namespace muster {

constexpr int kMaxRanks = 65536;
constexpr int kMostRestarts = 1000;

enum class LaunchMode { Rank, Node };
enum class GpuVisibility { Node, Rank };
const Strings& names_of(LaunchMode);
const Strings& names_of(GpuVisibility);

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
  std::optional<NumberText> momentum;
  std::optional<NumberText> weight_decay;
  std::string schedule = "constant";
  NumberText warmup_steps{"0"};
  std::optional<NumberText> clip_norm;

  static Type describe();
};

struct CheckpointSpec {
  NumberText every_steps{"1000"};
  NumberText keep{"3"};

  static Type describe();
};

// Whether a `runtime.model`, with its references resolved, is a path and not a built-in's name.
bool is_model_file(std::string_view model);

struct RuntimeSpec {
  std::string model = "mlp";
  std::string data;
  std::string loss = "cross-entropy";
  NumberText epochs{"2"};
  std::optional<NumberText> max_steps;
  NumberText batch_size{"64"};
  NumberText accumulate{"1"};
  std::string precision = "fp32";
  OptimizerSpec optimizer;
  CheckpointSpec checkpoint;
  NumberText seed{"0"};

  static Type describe();
};

MUSTER_ENUM(RuleAction, Fail, Restart, RestartAndIgnoreMaxRestarts);

struct ConfigFile {
  std::string path;
  std::map<std::string, Value> set = {};

  static Type describe();
};

struct FailureRule {
  RuleAction action = RuleAction::Fail;
  std::vector<Reason> on_reasons = {};
  std::vector<int> on_exit_codes = {};

  static Type describe();
};

enum class HangAction { End, Warn };
const Strings& names_of(HangAction);

struct FailurePolicy {
  int max_restarts = 0;
  int max_disruptions = 10;
  Duration start_timeout = 10min;
  Duration node_timeout = 60s;
  Duration grace_period = 30s;
  Duration stall_warning = 10s;
  std::optional<Duration> stall_timeout = {};
  std::optional<HangAction> on_hang = {};
  std::optional<bool> warm_restart = {};
  std::optional<Duration> backoff = {};
  std::vector<FailureRule> rules = {};
  std::optional<bool> check_nodes = {};

  [[nodiscard]] bool allows_restarts(int so_far = 0) const;

  static Type describe();
};

struct JobSpec {
  Strings command;
  std::string shell;
  std::optional<RuntimeSpec> runtime;
  std::map<std::string, Value> params;
  BackendKind backend;
  int nodes = 1;
  int ranks_per_node = 1;
  LaunchMode launch = LaunchMode::Rank;
  std::optional<double> gpus_per_rank;
  GpuVisibility gpu_visibility = GpuVisibility::Node;
  std::optional<int> cpus_per_rank;
  std::optional<Bytes> memory_per_rank;
  Environment env;
  Strings pass_env;
  std::string working_dir;
  std::string setup;
  std::string checkpoint_dir;
  std::optional<Duration> time_limit;
  FailurePolicy failure_policy;
  BackendSections sections;
  std::optional<bool> suspend;
  std::optional<int> ttl_seconds_after_finished;
  std::optional<bool> probe;
  std::optional<Bytes> log_limit;
  std::optional<MetricsSpec> metrics;
  std::optional<bool> snapshot;
  std::optional<Bytes> copy_limit;
  std::optional<ConfigFile> config_file;
  std::optional<int> min_nodes, spare_nodes;
  std::optional<NotifySpec> notify;
  std::string log_dir;
  std::string role;

  [[nodiscard]] int world_size() const { return nodes * ranks_per_node; }
  // How many a launch asks for, and with how few an attempt can run.
  [[nodiscard]] int nodes_with_spares() const { return nodes + spare_nodes.value_or(0); }
  [[nodiscard]] int fewest_nodes() const { return min_nodes.value_or(nodes); }
  [[nodiscard]] bool outlives_a_node() const { return nodes_with_spares() > fewest_nodes(); }
  // Nodes that come in place of lost ones get new numbers, all below this.
  [[nodiscard]] int most_node_numbers() const {
    return nodes_with_spares() + (outlives_a_node() ? failure_policy.max_disruptions : 0);
  }
  // The variable that holds the webhook's URL; empty if there is none.
  [[nodiscard]] std::string webhook_variable() const {
    return notify && notify->webhook ? notify->webhook->url_env : "";
  }
  // Otherwise a rank's two streams are one pipe, which keeps their order.
  [[nodiscard]] bool separates_stderr() const {
    return !log_dir.empty() && launch == LaunchMode::Rank;
  }
  [[nodiscard]] bool shares_gpus() const;
  // Whether each rank is made to look like a node of its own.
  [[nodiscard]] bool isolates_ranks() const;
  // How many GPUs each node must be given.
  [[nodiscard]] int gpus_per_node() const;
  // Of each of those, the part that the node's ranks use: 1, unless they ask for fractions.
  [[nodiscard]] double share_of_each_gpu() const;

  static Type describe();
};

}  // namespace muster
