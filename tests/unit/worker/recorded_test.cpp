// The rules, on the evidence.json of real jobs. Each file is named after its case in tests/drill.
#include <gtest/gtest.h>

#include "common/doc/codec.h"
#include "common/os/files.h"
#include "worker/diagnosis/hang_detector.h"
#include "worker/diagnosis/post_mortem.h"

namespace muster {
namespace {

Verdict replay(const std::string& name) {
  auto evidence = from_json<AttemptEvidence>(
      read_file(fs::path(TEST_FOLDER "/recorded") / (name + ".json")).value());
  NodeReport& report = evidence.nodes.at(0);
  JobSpec spec;
  spec.ranks_per_node = static_cast<int>(report.processes.size());
  spec.working_dir = "/job";
  spec.failure_policy.stall_timeout = 16s;
  std::vector<EndedProcess> failures;
  for (const ProcessReport& process : report.processes) {
    if (process.failed()) failures.push_back({report.host, process});
  }
  if (!failures.empty())
    return post_mortem(survey(spec, Topology::requested(spec), evidence.master, {&report}),
                       failures, {});
  HangDetector hang_detector;
  for (Instant time; time < Instant(20s); time += 250ms) {
    for (ProcessSnapshot& process : report.snapshots) ++process.beat;
    const auto found = hang_detector.look(
        survey(spec, Topology::requested(spec), evidence.master, {&report}), time);
    if (found.proven || found.timed_out) return found.proven ? *found.proven : *found.timed_out;
  }
  return {};
}

TEST(Recorded, EachGivesItsVerdict) {
  const struct {
    const char* name;
    const char* want;
  } rows[] = {
      {"barrier-on-rank-zero-only", "CollectiveMismatch [0] dist.barrier()"},
      {"all-gather-different-shapes",
       "CollectiveMismatch [2] dist.all_gather(gathered, predictions)"},
      {"exception-hidden-by-barrier-in-finally",
       "RankFailed [1] raise ValueError(\"empty batch\")"},
      {"exception-then-slow-cleanup",
       "RankFailed [2] raise ValueError(\"corrupt sample in shard 2\")"},
      {"exit-zero-before-init", "RankLeft [1] sys.exit(0)"},
      {"mp-spawn-under-launcher", "WorldMismatch [0-1] mp.spawn(worker, args=(2,), nprocs=2)"},
      {"optuna-different-model-per-rank", "ReplicasDiffer [0-1] model = DDP(net)"},
      {"dataloader-worker-deadlock", "RankStalled [1] for batch in batches:"},
      {"thread-blocks-exit", "RankStalled [0] print(lines.get(), flush=True)"}};
  for (const auto& [name, want] : rows) {
    const Verdict verdict = replay(name);
    EXPECT_EQ(
        formatted("{} [{}] {}", name_of(verdict.reason), ranges(verdict.culprits), verdict.source),
        want)
        << name;
  }
}

}  // namespace
}  // namespace muster
