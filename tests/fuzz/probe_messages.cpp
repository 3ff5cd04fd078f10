// What ranks send their agent, from the socket and the black box to the verdict.
//
// The first byte chooses the kind of job. Each line after it is a message; one that is not stands
// for a rank's output, and for what it left in its black box.
#include <sys/mman.h>
#include <unistd.h>

#include "fuzzing.h"
#include "worker/agent/black_box.h"
#include "worker/agent/rank_socket.h"
#include "worker/diagnosis/hang_detector.h"
#include "worker/diagnosis/post_mortem.h"
#include "worker/diagnosis/stack_dump.h"

namespace muster {
namespace {

constexpr int kRanks = 3;
constexpr off_t kSlots = 16, kSlotBytes = 1024;

void read_black_box(const Strings& lines, ProcessSnapshot& snapshot) {
  Fd file(memfd_create("black-box", MFD_CLOEXEC));
  const auto put = [&](off_t slot, const std::string& text) {
    require(pwrite(file.get(), text.data(), text.size(), slot * kSlotBytes) >= 0, "it is written");
  };
  for (off_t slot = 0; slot < std::min(kSlots, std::ssize(lines)); ++slot) put(slot, lines[slot]);
  put(kSlots, join(lines, "\n"));

  const BlackBox box(std::move(file));
  box.add_calls(snapshot);
  snapshot.stack = box.latest_place().value_or(snapshot.stack);
  if (const auto dump = find_stack_dump(box.dump(), snapshot.main_thread)) {
    snapshot.stack = dump->stack;
    snapshot.crash_signal = dump->signal;
  }
}

void watch(const JobSpec& spec, const Master& master, NodeReport report) {
  HangDetector hang_detector;
  for (Instant time; time < Instant(4s); time += 500ms) {
    for (ProcessSnapshot& process : report.snapshots)
      process.beat += process.beat < INT64_MAX ? 1 : 0;
    hang_detector.look(survey(spec, Topology::requested(spec), master, {&report}), time);
  }
  HangDetector::last_look(survey(spec, Topology::requested(spec), master, {&report}));
}

void judge(const JobSpec& spec, const Master& master, NodeReport report, const Strings& output) {
  ProcessReport& failed = report.processes.back();
  failed.ended = true;
  failed.exit_code = 1;
  failed.last_output = output;
  const Verdict verdict = post_mortem(survey(spec, Topology::requested(spec), master, {&report}),
                                      {{"node", failed}}, {});
  require(!verdict.message.empty(), "a failure is explained");
  from_json<Verdict>(to_json(verdict));
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.empty()) return;
  JobSpec spec{.ranks_per_node = kRanks, .working_dir = "/job"};
  spec.launch = input[0] % 2 == 0 ? LaunchMode::Rank : LaunchMode::Node;
  spec.failure_policy.stall_warning = 1s;
  spec.failure_policy.stall_timeout = 3s;

  NodeReport report{.host = "node"};
  for (int rank = 0; rank < (spec.launch == LaunchMode::Rank ? kRanks : 1); ++rank)
    report.processes.push_back({.rank = rank, .pid = 100 + rank});
  Strings others;
  for (const auto& line : split(input.substr(1), '\n')) {
    if (auto snapshot = parse_snapshot(line)) {
      report.snapshots.push_back(std::move(*snapshot));
    } else if (const auto progress = parse_rank_message(line)) {
      report.progress.push_back(*progress);
    } else if (!line.empty()) {
      others.push_back(line);
    }
  }
  if (!report.snapshots.empty() && !others.empty()) read_black_box(others, report.snapshots.back());

  // A report that its leader refuses would cost the job its node.
  report = from_json<NodeReport>(to_json(report));
  const Master master{"localhost", 29500};
  watch(spec, master, report);
  judge(spec, master, report, others);
}

}  // namespace muster
