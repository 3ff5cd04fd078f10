// What is known of one process: what its probe (worker/python, worker/runtime/reporting) last said,
// and what its agent has added. It holds no time of day, so nothing depends on clocks.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/doc/shared_list.h"
#include "worker/protocol/step_times.h"
#include "worker/protocol/training_signs.h"

namespace muster {

// The values of `doing` that rules act on. Any other, such as a C++ rank's own, is only shown.
constexpr const char* kInBackward = "backward";
constexpr const char* kInDataLoader = "a DataLoader";
constexpr const char* kInDebugger = "a debugger";

// UnreadQueue: at exit, multiprocessing waits until all that was put in a queue has been read.
MUSTER_ENUM(BlockerKind, Event, Lock, Queue, Future, Thread, Child, UnreadQueue, Store, FileLock);

// What a thread waits for, other than a collective.
struct Blocker {
  BlockerKind kind = BlockerKind::Event;
  std::string name = {};            // of the key, the file or the child
  int pid = 0;                      // of the child, or of the lock's holder
  std::optional<Frame> place = {};  // where the child was made, or the queue first filled

  bool operator==(const Blocker&) const = default;
  static Type describe();
};

struct Stack {
  std::vector<Frame> frames = {};  // outermost first
  std::string doing = {};
  std::string thread = {};  // named if it keeps the process from ending
  std::optional<Blocker> blocker = {};

  // The innermost frame of the user's own code.
  [[nodiscard]] std::optional<Frame> place() const;
  bool operator==(const Stack&) const = default;
  static Type describe();
};

// Pending: it has not ended. Waiting: the rank also waits for it, as far as can be told. Blocked:
// the thread that trains is seen in it, or the GPU is in it and all else is queued behind it.
MUSTER_ENUM(CallState, Done, Pending, Waiting, Blocked);

struct RankCall {
  std::int64_t number = 0;  // on its channel, from 1
  std::string op;           // empty if unknown
  CallState state = CallState::Done;
  std::optional<std::int64_t> bytes = {};  // only where all members must agree on them
  std::optional<int> root = {};
  std::optional<Frame> place = {};  // unless it was made from C++, and no hook announced it
  bool guessed = false;             // from a counter and a stack; it may well have ended
  std::string detail = {};          // whatever else all members must agree on, if it is known
  bool implicit = false;            // PyTorch made it for the script
  std::string doing = {};           // as a Stack's
  bool queued = false;              // the host has made it, and the GPU has not come to it
  std::string thread = {};          // its name, unless the main thread made it

  bool operator==(const RankCall&) const = default;
  static Type describe();
};

// A process group's collectives; one rank's sends to another; or calls such as new_group.
MUSTER_ENUM(ChannelKind, Group, Pair, Setup);

// Every member must make the same calls on it in the same order.
struct Channel {
  std::string id;  // the same on all members, and another after each init_process_group
  std::int64_t entered = 0;
  SharedList<RankCall> calls = {};  // the latest, from a rank that stands still or has ended
  std::vector<int> members = {};    // empty: the whole world
  ChannelKind kind = ChannelKind::Group;
  std::string backend = {};
  std::string gpu = {};
  std::string host_id = {};  // ranks for which it differs may share a GPU
  bool counted = true;       // or else `entered` cannot be compared with other members'

  [[nodiscard]] const RankCall* call(std::int64_t number) const;
  static Type describe();
};

// A call of new_group, which ranks that are no members make too.
struct NewGroup {
  std::string name;  // PyTorch's: as a rule, the rank's own count of these calls
  std::int64_t size = 0;
  std::vector<int> ranks = {};  // the first few
  std::optional<Frame> place = {};
  bool formed = true;

  bool operator==(const NewGroup&) const = default;
  static Type describe();
};

MUSTER_ENUM(JoinState, Joining, Joined, Failed, Left);

// The latest init_process_group.
struct Join {
  int rank = -1;
  int size = -1;
  JoinState state = JoinState::Joining;
  std::string host = {};  // or a file's URL; empty if unknown
  int port = 0;
  int ordinal = 1;  // among this process's worlds of that size
  std::optional<Frame> place = {};
  std::optional<Frame> left_at = {};
  bool leaving = false;  // destroy_process_group has not returned

  [[nodiscard]] bool is_on_loopback() const;
  static Type describe();
};

struct Raised {
  std::string text;  // of the first exception
  Stack stack = {};
  bool fatal = false;     // or else a `finally` or `except` still holds it
  std::string then = {};  // the last that its handling raised
  std::string device = {};
  std::string visible = {};  // CUDA_VISIBLE_DEVICES

  static Type describe();
};

struct ScriptExit {
  std::optional<int> code = {};  // unless the script just ended, or raised SystemExit itself
  std::optional<Frame> place = {};

  static Type describe();
};

// The latest that was given to DistributedDataParallel.
struct ModelShape {
  std::string channel;
  int ordinal = 1;
  std::string digest = {};
  std::int64_t tensors = 0;
  std::int64_t elements = 0;
  Strings shapes = {};  // the first few
  bool built = false;
  std::optional<Frame> place = {};

  bool operator==(const ModelShape&) const = default;
  static Type describe();
};

// Of an optimizer and its DDP model, just after a step.
struct Checkup {
  std::string id;  // the same only where replicas must be
  std::int64_t step = 0;
  std::map<std::string, std::string> settings = {};
  std::vector<double> weights = {};  // in pairs: a sum, and the sum of its terms' sizes
  std::optional<Frame> place = {};
  std::optional<Frame> unused_wrapper = {};  // where DDP was made, if it has never been called

  bool operator==(const Checkup&) const = default;
  static Type describe();
};

struct PaceWindow {
  int steps = 0;
  double waited = 0;  // their mean share of waiting for peers

  static Type describe();
};

struct Pace {
  std::vector<PaceWindow> windows;
  double step_seconds = 0;
  std::optional<Frame> place = {};  // where it mostly is when it does not wait
  bool in_model = false;
  bool on_gpu = false;  // when it does not wait, its GPU is mostly at work

  static Type describe();
};

// Handler: the script may catch the error. Recovery: NCCL is set to give a call up, and to spare
// the process. NotBlocked: the host may be doing something other than waiting. Thread: another
// may abort the call. Parent: the script may go on without this child of its own.
MUSTER_ENUM(WayOutKind, Handler, Recovery, NotBlocked, Thread, Parent);

// How a rank could go on although the calls that it waits for never end.
struct WayOut {
  WayOutKind kind = WayOutKind::NotBlocked;
  std::optional<Frame> place = {};

  static Type describe();
};

MUSTER_ENUM(ScriptStage, Running, Exiting, Finished);

// From /proc.
MUSTER_ENUM(Activity, Unknown, Computing, InIo, Idle, Stopped, Uninterruptible);

struct LoaderWorker {
  int pid = 0;
  Stack stack = {};
  Activity activity = Activity::Unknown;
  int crash_signal = 0;
  Strings native_frames = {};

  static Type describe();
};

// Of a rank that stands still, or whose worker has crashed. The agent adds all but `threads`.
struct OtherStacks {
  std::vector<Stack> threads = {};          // those in the user's code
  std::optional<LoaderWorker> worker = {};  // the one that holds its DataLoader up
  Strings native_frames = {};               // under its own line, outermost first
  std::string unread = {};                  // why py-spy cannot read it

  static Type describe();
};

// A leader holds one for each rank, so what is large is Boxed if it is rare, and shared if it
// repeats.
struct ProcessSnapshot {
  int slot = 0;            // the rank of the command that it descends from
  bool primary = true;     // the first Python with its rank's variables
  bool elastic = false;    // started by torchrun
  bool revivable = false;  // which may start it again
  std::optional<int> told_rank = {}, told_local_rank = {}, told_size = {};
  std::string main_thread = {};
  bool native = false;  // a C++ program that uses muster::ddp

  std::int64_t beat = 0;   // grows with each message
  std::int64_t pulse = 0;  // grows when it has made a step or a call
  ScriptStage stage = ScriptStage::Running;
  Stack stack = {};
  Boxed<OtherStacks> others = {};
  bool lone = false;  // no other thread could make a collective call
  std::optional<WayOut> way_out = {};
  bool awaits_gpu = false;  // it stays at one line, while its GPU is at work
  std::int64_t steps = 0;
  std::int64_t steps_alone = 0;  // from its first, with no collective between them
  std::optional<Frame> step_place = {};
  std::int64_t saves = 0;        // calls of torch.save
  bool other_transport = false;  // Horovod or RPC
  std::optional<Join> join = {};
  Duration timeout = 0s;  // the longest for which one of its waits may last
  std::vector<Channel> channels = {};
  std::vector<NewGroup> new_groups = {};  // the latest
  bool complete = true;                   // whether `channels` accounts for every call
  std::string unobserved = {};            // why the probe cannot tell all that it waits for
  std::optional<ModelShape> model = {};
  SharedList<Checkup> checkups = {};
  std::optional<Pace> pace = {};
  std::optional<TrainingSigns> signs = {};
  std::optional<StepTimes> times = {};
  std::optional<Resume> resume = {};
  Boxed<Raised> raised = {};
  std::optional<ScriptExit> exit = {};
  Strings limits = {};
  std::string python = {}, torch = {};  // their versions

  // From the agent.
  int pid = 0;
  Activity activity = Activity::Unknown;
  int children = 0;      // while it joins, those that may be about to become ranks
  bool silent = false;   // then only `stack` and `activity` are fresh
  int gone = 0;          // from 1, in the order in which the node's processes went
  bool stopped = false;  // it went after it was told to
  int crash_signal = 0;

  // Each that it holds.
  std::vector<Frame*> frames();
  [[nodiscard]] const Channel* channel(const std::string& id) const;
  static Type describe();
};

}  // namespace muster
