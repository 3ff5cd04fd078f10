#include "worker/protocol/folding.h"

#include <gtest/gtest.h>

#include "common/doc/sparse_json.h"
#include "common/os/files.h"

namespace muster {
namespace {

NodeReport three_alike_but_for_their_gpus() {
  NodeReport report;
  for (int rank = 0; rank < 3; ++rank) {
    report.snapshots.push_back(
        {.slot = rank,
         .stack = {{{"train.py", 15}}},
         .channels = {{.id = "world", .calls = {{1, "all_reduce"}}, .gpu = std::to_string(rank)}},
         .checkups = {{"sgd", 8}}});
  }
  return report;
}

NodeReport as_the_leader_hears(const NodeReport& report) {
  return unfolded(from_sparse_json<NodeReport>(to_sparse_json(folded(report))));
}

TEST(Folding, LosesNothingOfRecordedJobs) {
  int reports = 0;
  for (const auto& file : fs::directory_iterator(TEST_FOLDER "/recorded")) {
    const auto evidence = from_json<AttemptEvidence>(read_file(file.path()).value());
    EXPECT_EQ(to_full_json(evidence), to_json(evidence)) << file.path();
    for (const NodeReport& report : evidence.nodes) {
      EXPECT_EQ(to_json(as_the_leader_hears(report)), to_json(report)) << file.path();
      ++reports;
    }
  }
  EXPECT_GT(reports, 0);
}

TEST(Folding, SendsAndHoldsWhatRepeatsOnce) {
  const NodeReport report = three_alike_but_for_their_gpus();
  const std::string text = to_sparse_json(folded(report));
  for (const char* word : {"train.py", "all_reduce", "sgd"})
    EXPECT_EQ(text.find(word), text.rfind(word)) << word;
  const NodeReport heard = as_the_leader_hears(report);
  EXPECT_EQ(to_json(heard), to_json(report));
  EXPECT_EQ(heard.snapshots[0].channels[0].call(1), heard.snapshots[2].channels[0].call(1));
}

TEST(Folding, DoesNotTakeAnEmptyPartForARepeat) {
  NodeReport report = three_alike_but_for_their_gpus();
  report.snapshots[1].stack = {};
  report.snapshots[1].channels[0].calls = {};
  EXPECT_EQ(to_json(as_the_leader_hears(report)), to_json(report));
}

TEST(Folding, EditingOneRankLeavesTheOthers) {
  NodeReport heard = as_the_leader_hears(three_alike_but_for_their_gpus());
  heard.snapshots[1].channels[0].calls.edit()[0].op = "barrier";
  EXPECT_EQ(heard.snapshots[0].channels[0].calls.front().op, "all_reduce");
  EXPECT_EQ(heard.snapshots[1].channels[0].calls.front().op, "barrier");
}

TEST(Folding, RefusesMarksThatDoNotFit) {
  NodeReport report = folded(three_alike_but_for_their_gpus());
  const std::string marks = report.repeats[0];
  for (const Strings& repeats : {Strings{marks}, Strings{marks, marks, marks}, Strings{marks, "="},
                                 Strings{marks, marks + "="}}) {
    report.repeats = repeats;
    EXPECT_THROW(unfolded(report), Error) << join(repeats, " ");
  }
}

}  // namespace
}  // namespace muster
