// What a leader and its agents say to each other. Reports and desired states each hold a whole
// state, not a change, so one that is lost or repeated does no harm.
//
//   GET /v1/ping                          proof of who is listening
//   GET /v1/briefing                      the job, encrypted with the launch's key
//   PUT /v1/nodes/{index}                 a NodeReport; also the heartbeat
//   GET /v1/nodes/{index}/desired?after=V  answered when the DesiredState is newer than V
#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "common/os/process.h"
#include "jobspec/api/records.h"
#include "jobspec/plan/rank_environment.h"
#include "worker/protocol/node_check.h"
#include "worker/protocol/process_snapshot.h"

namespace muster {

// The leader answers a request for the desired state after this long even if they have not changed.
constexpr Duration kLongestPoll = 20s;

// Tells a watchdog or an agent that its parent is gone: kill everything below, at once.
constexpr int kOrphaned = SIGPWR;

// Messages are signed with this, so that agents of another launch cannot join.
std::string launch_key(const std::string& token, int launch);

// How long an agent goes without a report.
Duration report_interval(const JobSpec& spec);
// The least time between two of its reports, unless the second is urgent.
Duration report_spacing(const JobSpec& spec);
constexpr Duration kPauseBeforeResending = 200ms;

// On a cluster, these two pass through the launch's directory.
struct LeaderAddress {
  int format = kFormat;
  std::string host;
  Strings addresses;  // best first
  int port = 0;
  Duration patience = 0s;       // how long to keep trying them
  std::optional<int> pid = {};  // on the first node

  static Type describe();
};

// From an agent that cannot speak to its leader any more, or never could.
struct NodeNote {
  int format = kFormat;
  std::string how;  // completes "The agent on HOST ..."
  std::optional<Verdict> verdict = {};

  static Type describe();
};

Verdict unreachable(const std::string& from, const std::string& to, Strings tries);

// An address at which a node has reached its leader.
struct LeaderRoute {
  std::string address;
  std::string interface;

  static Type describe();
};

struct Briefing {
  std::string job_id;
  std::string checkpoint_dir;
  JobSpec spec;

  static Type describe();
};

// The `exit_code` of a launcher's rank, if nobody has said how it ended.
constexpr int kUnseenExit = -1;

struct ProcessReport {
  int rank = 0;
  std::optional<int> pid = {};
  bool ended = false;
  int exit_code = 0;
  int signal = 0;
  bool stopped = false;  // it ended after it was told to
  std::string launch_error = {};
  std::string launch_fix = {};
  Strings last_output = {};  // only where it may explain a failure
  Activity activity = Activity::Unknown;
  bool unprobed_pytorch = false;  // it has imported PyTorch in a Python that has no probe

  // Of one that has ended badly. The first two come from its probe.
  std::string exception = {};
  std::optional<Frame> place = {};

  std::string memory_kill = {};  // the limit, if the kernel has just killed something for memory
  std::string shm_use = {};
  bool shm_full = false;

  [[nodiscard]] ExitStatus exit() const { return {exit_code, signal}; }
  // It ended badly, and nobody had told it to.
  [[nodiscard]] bool failed() const;
  static Type describe();
};

// In the order of how sure it is that the script meant it as a report.
MUSTER_ENUM(MetricSource, Words, Output, Library, Lightning, Call);

struct Progress {
  int rank = 0;
  std::optional<std::int64_t> step = {};
  Metrics metrics = {};
  Strings not_finite = {};
  std::optional<MetricSource> source = {};
  std::map<std::string, std::string> unreadable = {};
  std::optional<TrainingPoint> point = {};       // where `step` is not to be shown
  std::optional<std::int64_t> logged_step = {};  // a library's, which may count anything

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] bool has_values() const {
    return !metrics.empty() || !not_finite.empty() || !unreadable.empty();
  }
  // A name is in one of the three at most, that of its latest value.
  void update(const Progress& newer);

  static Type describe();
};

// One of its processes is in a debugger.
struct PausedRank {
  int rank = 0;
  std::optional<Frame> place = {};
  bool reads_input = false;  // that of `muster run`

  static Type describe();
};

struct NodeReport {
  std::int64_t sequence = 0;
  std::string host;
  bool ready = false;  // `setup` is done, and `gpus` is known
  Strings gpus;
  std::optional<Verdict> trouble;  // why it will never be ready
  int signal = 0;                  // that the agent itself was sent

  // The rest is about this attempt; 0 before the first.
  int attempt = 0;
  std::vector<ProcessReport> processes;
  std::vector<Progress> progress;
  bool swept = false;  // none of its processes is left, but for the unkillable
  Strings leftovers;
  Strings unkillable;

  std::vector<LeaderRoute> routes = {};
  std::vector<ProcessSnapshot> snapshots = {};  // of this attempt, the oldest process first

  std::optional<bool> warm = {};  // of a restart under `warmRestart`
  std::string why_cold = {};
  std::string log_error = {};     // why output was lost
  bool wrote_checkpoint = false;  // known once it has swept
  // From the node of rank 0.
  std::optional<Score> score = {};
  std::vector<MetricReport> history = {};
  std::optional<Progress> logged = {};  // through libraries, on a node other than the first

  std::string gpu_fault = {};  // why `gpus` could not be listed
  bool unwritten = false;      // it has swept, and storage has not taken all the output yet
  bool has_standbys = false;   // which proves that the command can be held as one
  // From the watchdog, once the agent and its ranks are dead. It completes "The agent on HOST ...".
  std::string farewell = {};
  std::string machine = {};               // as a scheduler that can avoid it calls it
  std::optional<CheckReport> check = {};  // unless `checkNodes` is off
  std::vector<PausedRank> paused = {};
  Strings repeats = {};  // only on the way: see folding.h

  [[nodiscard]] const LeaderRoute* route_to(const std::string& address) const;
  static Type describe();
};

// What the verdict on an attempt was judged from, as it is kept beside the attempt's logs.
struct AttemptEvidence {
  int format = kFormat;
  int attempt = 0;
  Master master;
  std::vector<NodeReport> nodes = {};

  static Type describe();
};

MUSTER_ENUM(Want, Wait, Run, Stop, Leave);

struct DesiredState {
  std::int64_t version = 0;
  Want want = Want::Wait;
  AttemptFacts attempt;
  NodePlan plan;  // with Wait: a place for a spare to prepare for, if it is to
  std::string interface;
  Duration grace = 0s;
  int signal = SIGTERM;             // with which a stop begins
  std::optional<Score> score = {};  // for the node of rank 0 to go on from
  std::optional<CheckOrder> check = {};
  std::vector<int> stalled = {};  // with Stop: the pids whose native frames are to be read first

  static Type describe();
};

}  // namespace muster
