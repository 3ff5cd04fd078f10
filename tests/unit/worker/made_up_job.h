// Evidence for the rules' tests, and a clock to run them by.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "worker/diagnosis/hang_detector.h"
#include "worker/diagnosis/post_mortem.h"

namespace muster::made_up {

using enum CallState;

inline Frame line(int number) { return {"/w/train.py", number, "main", "code()"}; }

// One node's ranks, which have all joined an NCCL world and made 100 calls on it.
class Job {
 public:
  explicit Job(int size = 4) {
    spec.ranks_per_node = size;
    spec.working_dir = "/w";
    topology = Topology::requested(spec);
    for (int rank = 0; rank < size; ++rank) {
      report.processes.push_back({.rank = rank, .pid = 100 + rank});
      report.snapshots.push_back(
          {.slot = rank,
           .told_size = size,
           .stack = {{line(10)}},
           .lone = true,
           .steps = 50,
           .join = Join{rank, size, JoinState::Joined, "a", 4100},
           .channels =
               {{.id = "world", .entered = 100, .backend = "nccl", .gpu = std::to_string(rank)}},
           .pid = 100 + rank,
           .activity = Activity::Idle});
    }
  }

  ProcessSnapshot& operator[](int rank) { return report.snapshots[rank]; }

  // It has run ahead of its GPU, and spins at line 30 until that catches up.
  void enqueue(int rank, const std::vector<RankCall>& calls, std::size_t channel = 0) {
    Channel& own = (*this)[rank].channels[channel];
    for (RankCall call : calls) {
      call.number = ++own.entered;
      own.calls.edit().push_back(call);
    }
    (*this)[rank].stack = {{line(30)}};
    (*this)[rank].activity = Activity::Computing;
  }
  void enqueue_but(int absent, const std::vector<RankCall>& calls) {
    for (int rank = 0; rank < spec.ranks_per_node; ++rank) {
      if (rank != absent) enqueue(rank, calls);
    }
  }
  void add_group(const std::string& id, const std::vector<int>& members, const char* backend) {
    for (const int rank : members)
      (*this)[rank].channels.push_back({.id = id, .members = members, .backend = backend});
  }
  void leave(int rank) {
    report.processes[rank].ended = true;
    (*this)[rank].gone = 1;
    (*this)[rank].exit = ScriptExit{0, line(50)};
  }

  [[nodiscard]] AttemptSnapshot snapshot() const {
    return survey(spec, topology, {"a", 4100}, {&report});
  }

  // What has been found by then: "ends", "times out" or "warns", the reason, culprits and line.
  std::string after(Duration time, const std::function<void()>& each_beat = {}) {
    for (const Duration end = elapsed_ + time;
         elapsed_ < end && !found.proven && !found.timed_out;) {
      elapsed_ += 250ms;
      for (ProcessSnapshot& process : report.snapshots) process.beat += is_heard ? 1 : 0;
      if (each_beat) each_beat();
      found = hang_detector_.look(snapshot(), Instant(elapsed_));
    }
    if (found.proven) return "ends " + brief(*found.proven);
    if (found.timed_out) return "times out " + brief(*found.timed_out);
    if (!found.passing.empty()) return "warns " + brief(found.passing.front());
    return found.lasting.empty() ? "nothing" : "warns " + brief(found.lasting.front());
  }
  void suspend(Duration time) { elapsed_ += time; }

  static std::string brief(const Verdict& verdict) {
    return formatted("{} [{}] {}", name_of(verdict.reason), ranges(verdict.culprits),
                     verdict.location.substr(0, verdict.location.find(' ')));
  }

  JobSpec spec;
  Topology topology;
  NodeReport report{.host = "a"};
  HangDetector::Findings found;
  bool is_heard = true;

 private:
  HangDetector hang_detector_;
  Duration elapsed_ = 0s;
};

inline const RankCall kGradients{.op = "all_reduce", .state = Waiting, .bytes = 4096};
inline RankCall called(const char* op, std::optional<std::int64_t> bytes = {},
                       CallState state = Waiting) {
  return {.op = op, .state = state, .bytes = bytes, .place = line(20)};
}

inline void one_goes_astray(Job& job, const RankCall& own, const RankCall& others = kGradients) {
  job.enqueue(2, {own, kGradients});
  job.enqueue_but(2, {others, kGradients, kGradients});
}

inline void cross(Job& job, const char* backend, CallState state) {
  job.add_group("x", {0, 1}, backend);
  job.add_group("y", {0, 1}, backend);
  job.enqueue(0, {called("all_reduce", 8, state)}, 1);
  job.enqueue(1, {called("all_reduce", 8, state)}, 2);
}

struct Row {
  const char* name;
  std::function<void(Job&)> arrange;
  const char* after_3s;
  const char* after_40m = nullptr;  // unless it has ended
};

inline void check(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    Job job;
    row.arrange(job);
    EXPECT_EQ(job.after(2750ms), row.after_3s) << row.name;
    if (row.after_40m == nullptr) continue;
    EXPECT_EQ(job.after(40min), row.after_40m) << row.name;
  }
}

inline Verdict verdict_on_failure(Job& job, ProcessReport process,
                                  const std::optional<Verdict>& stall = {}) {
  process.ended = true;
  job.report.processes[process.rank] = process;
  return post_mortem(job.snapshot(), {{"a", process}}, stall);
}

}  // namespace muster::made_up
