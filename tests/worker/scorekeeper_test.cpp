#include "worker/agent/scorekeeper.h"

#include <gmock/gmock.h>

#include "support/checks.h"

namespace muster {
namespace {

JobSpec scored(Take take = Take::Best) {
  JobSpec spec;
  spec.env["PIN"] = "1234";
  spec.metrics = {.objective = Objective{.metric = "loss", .take = take}, .milestones = {1, 3}};
  return spec;
}

std::string read(const std::string& output) {
  Scorekeeper keeper(scored(), 1, {});
  Words found;
  // A byte at a time, as a pipe may give it.
  for (const char c : output) {
    for (const Progress& report : keeper.read_output({&c, 1}))
      found.push_back(to_json(report.metrics));
  }
  return join(found, " ");
}

TEST(Scorekeeper, ReadsWhatAScriptMeansAsAMetric) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"epoch 3 | val/loss=1e-3, acc@1=91.5%.\r\n", R"({"acc@1":91.5,"val/loss":0.001})"},
      {"\x1b[32mloss=\x1b[0m-2 a=tensor(0.5, grad_fn=<X>) (b=2)\n", R"({"a":0.5,"b":2,"loss":-2})"},
      {"loss=1", ""},
      {"loss=1\rloss=2\r", ""},
      {"\r 50%|#| 1/2 [00:01<00:01, 1.2s/it, loss=9]\n", ""},
      {"\r 50%|#| 1/2 [00:01<00:01, 1.2it/s, loss=9]loss=3\n", R"({"loss":3})"},
      {"Linear(in_features=8, eps=(1, 2), x=1) --lr=0.1 x = 1\n", ""},
      {"v=1.2.3 t=12:30 n=3/10 gpu=4090ti mode=info day=2026-01-02 PIN=1234\n", ""}};
  for (const auto& [output, metrics] : cases) EXPECT_EQ(read(output), metrics) << output;
}

TEST(Scorekeeper, NotesTheScoreAtMilestonesAndThatItDiverged) {
  for (const auto& [take, expected] :
       {std::pair{Take::Best, std::vector{5.0, 2.0}}, {Take::Last, {5.0, 4.0}}}) {
    Scorekeeper keeper(scored(take), 1, {});
    keeper.read_output("loss=5\nloss=2\nother=nan\nloss=4\n");
    EXPECT_EQ(keeper.score().value().at_milestones, expected);
    EXPECT_TRUE(keeper.take_news());
    EXPECT_FALSE(keeper.score()->diverged);
    keeper.read_output("loss=NaN\n");
    EXPECT_TRUE(keeper.take_news() && keeper.score()->diverged);
  }
}

TEST(Scorekeeper, AMetricThatIsPrintedAndReportedCountsOnce) {
  Scorekeeper keeper(scored(), 1, {});
  for (int epoch = 0; epoch < 3; ++epoch) {
    keeper.read_output("loss=0.3\n");
    keeper.take({.metrics = {{"loss", 0.31}}});
  }
  EXPECT_EQ(keeper.score().value().reports, 3);
  EXPECT_EQ(keeper.score()->value, 0.31);
}

TEST(Scorekeeper, GoesOnFromAnEarlierAttemptAndForgetsAPlaceholder) {
  Scorekeeper keeper(scored(), 2, {}, Score{2, 8, {9}, true});
  keeper.read_output("loss=inf\nloss=0\n");
  keeper.take({.metrics = {{"loss", 7}}});
  EXPECT_EQ(to_json(keeper.score().value()), to_json(Score{3, 7, {9, 7}}));
}

TEST(Scorekeeper, NoiseCrowdsOutNeitherTheObjectiveNorAReport) {
  Scorekeeper keeper(scored(), 1, {});
  for (int i = 0; i < 200; ++i) keeper.read_output(formatted("name{}=1\n", i));
  EXPECT_EQ(keeper.read_output("loss=1 more=1\n").at(0).metrics, (Metrics{{"loss", 1}}));
  EXPECT_EQ(keeper.take({.metrics = {{"more", 1}}}).metrics.size(), 1);
}

TEST(Scorekeeper, InAPodItKeepsAnEvenSpreadWithTheFirstAndTheLast) {
  Scorekeeper keeper(scored(), 1, {});
  for (int step = 0; step < 1000; ++step) {
    keeper.take({.step = step, .metrics = {{"loss", 1}}});
    const auto history = keeper.history();
    ASSERT_LE(history.size(), 64);
    ASSERT_EQ(history.front().step, 0);
    ASSERT_EQ(history.back().step, step);
  }
  EXPECT_EQ(keeper.history().at(10).step, 160);
}

TEST(MetricPattern, TakesTheUsualFormsAndRefusesWhatCouldTakeForEver) {
  EXPECT_EQ(MetricPattern(R"(loss:\s+([\d.e\-]+))").find_in("val loss:  1.5e-2, next"), 0.015);
  EXPECT_EQ(MetricPattern(R"(\((\d+)\))").find_in("none"), std::nullopt);
  for (const char* pattern :
       {"(a{1000}){1000}", "(a)\\1", "(?:a)(b)", "(a+?)", "(a", "(((((((a)))))))"})
    EXPECT_THAT(error_of([&] { const MetricPattern refused(pattern); }),
                testing::HasSubstr("POSIX"))
        << pattern;
}

}  // namespace
}  // namespace muster
