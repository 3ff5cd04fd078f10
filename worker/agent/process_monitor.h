#pragma once

#include <list>
#include <map>

#include "worker/agent/black_box.h"
#include "worker/agent/loader_workers.h"
#include "worker/agent/memory_watch.h"
#include "worker/agent/source_lines.h"
#include "worker/agent/stack_reader.h"
#include "worker/agent/vitals.h"

namespace muster {

// Gathers the evidence on one attempt's processes: from their probes, and from /proc.
class ProcessMonitor {
 public:
  explicit ProcessMonitor(const JobSpec& spec) : sources_(spec.working_dir) {}

  void on_probe_start(pid_t pid, Fd black_box);
  void on_snapshot(pid_t pid, ProcessSnapshot snapshot);
  void on_probe_end(pid_t pid);
  void on_worker_start(pid_t pid, pid_t owner, Fd black_box) {
    workers_.add(pid, owner, std::move(black_box));
  }
  // Adds what is known of a command that has just ended.
  void explain(ProcessReport& process, bool is_one_rank);

  // About once a second.
  void look();
  Activity activity_of(pid_t command);
  [[nodiscard]] bool has_unprobed_pytorch(const ProcessReport& command) const;
  // Just before the ranks are stopped, when even a harmful question may be asked. What they do
  // from then on is no evidence.
  void take_last_look();
  // Before that, for ranks that are stopped because they have stalled: it pauses them. Returns
  // whether to wait until `is_reading` is false.
  bool read_native_frames(const std::function<bool(const ProcessSnapshot&)>& is_stalled);
  [[nodiscard]] bool is_reading() const { return reader_.is_busy(); }
  [[nodiscard]] bool has_started(pid_t pid) const { return reader_.has_started(pid); }

  // Null unless that very process has a probe that has spoken.
  const ProcessSnapshot* snapshot_of(pid_t pid);
  bool take_news() { return std::exchange(has_news_, false); }
  [[nodiscard]] std::vector<ProcessSnapshot> snapshots() const;

 private:
  struct Watched {
    pid_t pid;
    BlackBox box;
    std::optional<ProcessSnapshot> snapshot = {};
    Vitals vitals = {};
    int looks_in_silence = 0;
    bool is_gone = false;
    std::int64_t pulse = 0;
    int looks_still = 0;
    OtherStacks read = {};  // by us, since it last moved
  };
  Watched* find_living(pid_t pid);
  void look_at(Watched& process);
  void look_beside(Watched& process);
  void take_readings();
  void take_reading(Watched& process, const StackReading& reading);
  void show_other_stacks(Watched& process);
  static bool ask_for_stack(Watched& process);
  // Whether there is one that shows the user's code.
  bool read_dump(Watched& process);
  void forget_the_oldest_gone(int slot);

  SourceLines sources_;
  MemoryWatch memory_;
  LoaderWorkers workers_;
  StackReader reader_;
  std::optional<StackReading> refusal_;  // which py-spy would only repeat
  std::list<Watched> watched_;
  std::map<pid_t, Vitals> commands_;
  int gone_ = 0;
  bool is_stopping_ = false, has_looked_last_ = false, has_news_ = false;
};

}  // namespace muster
