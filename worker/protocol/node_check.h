// What a leader and its agents say about the checks of nodes. An order holds only numbers and
// addresses: what is run, and with which environment, is the node's own.
#pragma once

#include <map>
#include <optional>

#include "jobspec/api/status.h"

namespace muster {

// How long a node has for each check. A driver that is only cold must not hold up a launch.
constexpr Duration kTimeForFirstCheck = 5s;
constexpr Duration kTimeForCheck = 30s;
constexpr Duration kTimeForPair = 2min;
// With two links each way, a node's fault can be told from its neighbour's.
constexpr std::size_t kPeersOfEach = 2;

struct CheckPeer {
  int node = 0;
  std::string address;
  int port = 0;

  static Type describe();
};

struct PairOrder {
  std::string address;  // of the pair's rank 0
  int port = 0;
  int rank = 0;
  int gpus = 0;  // how many of each node's take part

  static Type describe();
};

// An agent starts it when the round is new to it, and drops whatever check it was still running.
struct CheckOrder {
  int round = 0;
  bool machine = false;               // check the GPUs and the folders again
  std::vector<CheckPeer> peers = {};  // to connect to
  std::optional<PairOrder> pair = {};

  static Type describe();
};

// The keys of `MachineState::errors`.
constexpr const char* kDriverPart = "driver";
constexpr const char* kScratchPart = "scratch";
constexpr const char* kCheckpointPart = "checkpoints";

struct MachineState {
  Strings gpu_faults = {};
  // These are the machine's only if other nodes have none. "cannot write in /tmp: ..."
  std::map<std::string, std::string> errors = {};
  bool gpus_answered = false;

  static Type describe();
};

struct PairResult {
  bool skipped = false;  // the node has no PyTorch to run it with
  std::string error = {};
  double seconds = 0;

  static Type describe();
};

struct CheckReport {
  // The node's own, by the leader's address that it reaches from there.
  std::map<std::string, std::string> addresses = {};
  int port = 0;  // for peers to connect to; 0 on one machine
  int pair_port = 0;
  int gpus = 0;
  bool has_amd_gpus = false;
  // Why the job cannot run there, if its checkpoint folder could not even be made.
  std::optional<Verdict> without_folder = {};
  MachineState machine = {};

  // The last that it has finished, and what that found.
  int round = 0;
  std::vector<int> unreached = {};
  std::optional<PairResult> pair = {};

  static Type describe();
};

}  // namespace muster
