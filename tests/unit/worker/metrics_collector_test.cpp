#include "worker/agent/metrics_collector.h"

#include <gmock/gmock.h>

namespace muster {
namespace {

const Redactor kNoSecrets;

JobSpec scored(Take take = Take::Best) {
  JobSpec spec;
  spec.env["PIN"] = "1234";
  spec.metrics = {.objective = Objective{.metric = "loss", .take = take}, .milestones = {1, 3}};
  return spec;
}

std::string read(const std::string& output) {
  MetricsCollector collector(scored(), kNoSecrets, 1, {});
  Strings found;
  // A byte at a time, as a pipe may give it.
  for (const char c : output) {
    for (const Progress& report : collector.read_output({&c, 1}))
      if (!report.metrics.empty()) found.push_back(to_json(report.metrics));
  }
  return join(found, " ");
}

TEST(MetricsCollector, ReadsWhatAScriptMeansAsAMetric) {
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

TEST(MetricsCollector, ReadsResultsInWordsAndDictionaries) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"loss 0.31", R"({"loss":0.31})"},
      {"iter 10: loss 3.5, time 23.41ms, mfu -100.00%", R"({"loss":3.5})"},
      {"step 0: train loss 4.5, val loss 4.25", R"({"train_loss":4.5,"val_loss":4.25})"},
      {"Train Epoch: 1 [0/60000 (0%)]\tLoss: 2.5", R"({"loss":2.5})"},
      {"Test set: Average loss: 0.5, Accuracy: 9871/10000 (99%)", R"({"average_loss":0.5})"},
      {"12:00:01 INFO loss: 0.5 kl loss: 2 Acc@1 71.5", R"({"acc@1":71.5,"kl_loss":2,"loss":0.5})"},
      {"new best val loss 0.5", R"({"best_val_loss":0.5})"},
      {" - 3s - loss: 0.5 - val_accuracy: 0.75", R"({"loss":0.5,"val_accuracy":0.75})"},
      {"{'loss': '0.5', 'lr': 1e-3, 'epoch': 1}", R"({"epoch":1,"loss":0.5,"lr":0.001})"},
      {R"(log: {"split": "val", "size": 8, "loss": 0.5})", R"({"loss":0.5})"},
      {"{'loss': tensor(0.5, device='cuda:0')}", R"({"loss":0.5})"},
      {"loss nan acc 0.5", R"({"acc":0.5})"}};
  for (const auto& [output, metrics] : cases) EXPECT_EQ(read(output + "\n"), metrics) << output;
}

TEST(MetricsCollector, ReadsNoConfiguration) {
  for (const std::string output :
       {"{'lr': 0.01, 'epochs': 10}", "{'loss': 'mse', 'lr': 0.1}", "{'weights': {'loss': 2.0}}",
        "lr: 0.01\nweights:\n  loss: 1.0", "loss_scale: 65536.0", "target_acc: 0.9",
        "tokens per iteration will be: 16,384", "number of parameters: 10.65M",
        "it has logged the loss 3 times", "loss: /data/v2",
        "TrainingArguments(\nadam_beta1=0.9,\n)", "Config: alpha=0.001, weight_decay=0.01",
        "[2027-01-02 10:00:00][HYDRA] \t#0 : lr=0.01",
        "[INFO] [launch.py:152:main] nnodes=1, node_rank=0"})
    EXPECT_EQ(read(output + "\n"), "") << output;
  EXPECT_EQ(read("config 3: lr=0.1 loss=2\n"), R"({"loss":2})");
}

TEST(MetricsCollector, WordsGiveWayToAnAssignment) {
  EXPECT_EQ(read("loss=2\nloss 0.5\nloss=1\n"), R"({"loss":2} {"loss":1})");
}

TEST(MetricsCollector, AnotherRanksLoggedValueWaitsForTheFirstRanks) {
  MetricsCollector collector(scored(), kNoSecrets, 1, {});
  const Progress others{.metrics = {{"loss", 1}, {"acc", 2}}, .source = MetricSource::Library};
  EXPECT_TRUE(collector.take_logged(others, 1).empty());
  collector.take_logged({.metrics = {{"loss", 5}}, .source = MetricSource::Library}, 0);
  EXPECT_EQ(collector.finish(true).at(0).metrics, (Metrics{{"acc", 2}}));
  EXPECT_EQ(collector.score().value().value, 5);
}

TEST(MetricsCollector, ALibrarysManyNamesLeaveRoomForLossesAndReports) {
  MetricsCollector collector({}, kNoSecrets, 1, {});
  const auto takes = [&](const std::string& name, MetricSource source) {
    return collector.take({.metrics = {{name, 1}}, .source = source}).has(name);
  };
  for (int layer = 0; layer < 200; ++layer)
    takes(formatted("norm/{}", layer), MetricSource::Library);
  EXPECT_FALSE(takes("norm/last", MetricSource::Library));
  EXPECT_TRUE(takes("val/loss", MetricSource::Library));
  for (std::size_t name = 0; name < kMostMetrics; ++name)
    EXPECT_TRUE(takes(formatted("own{}", name), MetricSource::Call));
}

TEST(MetricsCollector, NotesTheScoreAtMilestonesAndThatItDiverged) {
  for (const auto& [take, expected] :
       {std::pair{Take::Best, std::vector{5.0, 2.0}}, {Take::Last, {5.0, 4.0}}}) {
    MetricsCollector collector(scored(take), kNoSecrets, 1, {});
    collector.read_output("loss=5\nloss=2\nother=nan\nloss=4\n");
    EXPECT_EQ(collector.score().value().at_milestones, expected);
    EXPECT_TRUE(collector.take_news());
    EXPECT_FALSE(collector.score()->diverged);
    collector.read_output("loss=NaN\n");
    EXPECT_TRUE(collector.take_news() && collector.score()->diverged);
  }
}

TEST(MetricsCollector, AMetricThatIsPrintedAndReportedCountsOnce) {
  MetricsCollector collector(scored(), kNoSecrets, 1, {});
  for (int epoch = 0; epoch < 3; ++epoch) {
    collector.read_output("loss=0.3\n");
    collector.take({.metrics = {{"loss", 0.31}}});
  }
  EXPECT_EQ(collector.score().value().reports, 3);
  EXPECT_EQ(collector.score()->value, 0.31);
}

TEST(MetricsCollector, GoesOnFromAnEarlierAttemptAndForgetsAPlaceholder) {
  MetricsCollector collector(scored(), kNoSecrets, 2, {}, {Score{2, 8, {9}, true}, {}});
  collector.read_output("loss=inf\nloss=0\n");
  collector.take({.metrics = {{"loss", 7}}});
  EXPECT_EQ(to_json(collector.score().value()), to_json(Score{3, 7, {9, 7}, false, "", {}, 2}));
}

TEST(MetricsCollector, NoiseCrowdsOutNeitherTheObjectiveNorAReport) {
  MetricsCollector collector(scored(), kNoSecrets, 1, {});
  for (int i = 0; i < 200; ++i) collector.read_output(formatted("name{}=1\n", i));
  EXPECT_EQ(collector.read_output("loss=1 more=1\n").at(0).metrics, (Metrics{{"loss", 1}}));
  EXPECT_EQ(collector.take({.metrics = {{"more", 1}}}).metrics.size(), 1);
}

TEST(MetricsCollector, InAPodItKeepsAnEvenSpreadWithTheFirstAndTheLast) {
  MetricsCollector collector(scored(), kNoSecrets, 1, {});
  for (int step = 0; step < 1000; ++step) {
    collector.take({.step = step, .metrics = {{"loss", 1}}});
    const auto history = collector.history();
    ASSERT_LE(history.size(), 64);
    ASSERT_EQ(history.front().step, 0);
    ASSERT_EQ(history.back().step, step);
  }
  EXPECT_EQ(collector.history().at(10).step, 160);
}

TEST(MetricsCollector, ShowsNoOlderValueInPlaceOfOneThatIsNotFiniteOrUnreadable) {
  MetricsCollector collector(scored(Take::Last), kNoSecrets, 1, {});
  Progress shown;
  const auto print = [&](const char* text) {
    for (const Progress& report : collector.read_output(text)) shown.update(report);
    return to_json(shown.metrics) + to_json(shown.not_finite) + to_json(shown.unreadable);
  };
  EXPECT_EQ(print("loss=1 a=2\nloss=nan\n"), R"({"a":2}["loss"]{})");
  EXPECT_EQ(collector.score().value().value, std::nullopt);
  EXPECT_EQ(print("loss=3 a=1.2k b=0,5 c=cuda:0\n"), R"({"loss":3}[]{"a":"1.2k","b":"0,5"})");
  EXPECT_EQ(collector.score()->unreadable, "");
  print("loss=0,5\nloss=2\n");
  EXPECT_EQ(collector.score()->unreadable, "0,5");
}

TEST(MetricsCollector, ReadsALastLineThatHasNoEndUnlessItMayBeCut) {
  for (const bool is_whole : {true, false}) {
    MetricsCollector collector(scored(), kNoSecrets, 1, {});
    collector.read_output("loss=9\nloss=3");
    collector.finish(is_whole);
    EXPECT_EQ(collector.score().value().value, is_whole ? 3 : 9);
  }
}

TEST(MetricsCollector, ReadsTheStartOfAVeryLongLine) {
  MetricsCollector collector(scored(), kNoSecrets, 1, {});
  collector.read_output("loss=4");
  for (int piece = 0; piece < 30'000; ++piece) collector.read_output(" best_loss=1");
  collector.read_output("\n");
  EXPECT_EQ(collector.score().value().value, 4);
}

// "REPORTS", or "REPORTS-MAY_REPEAT"
std::string count_of(const MetricsCollector& collector) {
  const Score score = collector.score().value_or(Score{});
  return std::to_string(score.reports) +
         (score.may_repeat ? formatted("-{}", *score.may_repeat) : "");
}

TEST(MetricsCollector, WhatARestartRepeatsCountsOnce) {
  const std::vector<std::array<const char*, 3>> cases{
      {"epoch=1 loss=9\nepoch=2 loss=8\n", "epoch=2 loss=8.1\nepoch=3 loss=7\n", "3"},
      {"Epoch 1\nloss=9\nEpoch 2\nloss=8\n", "Epoch 1\nloss=9.1\nEpoch 2\nloss=8.1\n", "2"},
      {"epoch 1 step 9 loss=9\n", "epoch 1 step 9 loss=8\nepoch 2 step 1 loss=7\n", "2"},
      {"args: epoch=10\nloss=9\nloss=8\n", "args: epoch=10\nloss=7\n", "3-2"},
      {"loss=9\nloss=8\n", "loss=8\nloss=7\n", "3-2"},
      {"loss=9\nloss=8\n", "loss=8.1\nloss=7\n", "4-2"}};
  for (const auto& [before, after, want] : cases) {
    MetricsCollector first(scored(), kNoSecrets, 1, {});
    first.read_output(before);
    MetricsCollector second(scored(), kNoSecrets, 2, {}, {first.score(), first.counted_values()});
    second.read_output(after);
    EXPECT_EQ(count_of(second), want) << before << after;
  }
}

TEST(MetricsCollector, APlateauCountsAndASummaryDoesNot) {
  MetricsCollector collector(scored(Take::Last), kNoSecrets, 1, {});
  collector.read_output("loss=2\nloss=2\nloss=3\nthe best was loss=2\n");
  EXPECT_EQ(count_of(collector), "3");
  EXPECT_EQ(collector.score()->value, 3);
  collector.read_output("loss=4 saved\nloss=5\nloss=4\n");
  EXPECT_EQ(count_of(collector), "6");
  EXPECT_EQ(collector.score()->value, 4);
}

TEST(MetricsCollector, WhatALaunchersRanksAllPrintCountsOnce) {
  JobSpec spec = scored();
  spec.launch = LaunchMode::Node;
  spec.ranks_per_node = 2;
  const std::vector<std::pair<Strings, const char*>> cases{
      {{"loss=9\nloss=9\n", "loss=8\n", "loss=8\n"}, "2"},
      {{"loss=9\nloss=9.1\n", "loss=8\nloss=8.1\n"}, "2"},
      {{"epoch=1 loss=9\nepoch=2 loss=8\n", "epoch=1 loss=9.1\nepoch=2 loss=8.1\n"}, "2"},
      {{"[default1]:loss=1\n[default0]:loss=9\n[default0]:loss=8\n[default1]:loss=2\n"}, "2"},
      {{"loss=9\n", "loss=8\n", "loss=7\n", "loss=6\n"}, "4-2"}};
  for (const auto& [bursts, want] : cases) {
    MetricsCollector collector(spec, kNoSecrets, 1, {});
    Instant time = now();
    for (const auto& burst : bursts) collector.read_output(burst, 0, time += 1s);
    collector.finish(true);
    EXPECT_EQ(count_of(collector), want) << bursts[0];
    EXPECT_GE(collector.score()->value, 6);
  }
}

TEST(MetricsCollector, ANameIsTakenFromTheLowestRankThatPrintsIt) {
  JobSpec spec = scored();
  spec.launch = LaunchMode::Node;
  spec.ranks_per_node = 2;
  MetricsCollector collector(spec, kNoSecrets, 1, {});
  collector.expect_own_streams();
  collector.read_output("loss=1 last_stage=5\n", 1);
  collector.read_output("loss=9\nloss=9\n");
  EXPECT_EQ(collector.finish(true).at(0).metrics, (Metrics{{"last_stage", 5}}));
  EXPECT_EQ(count_of(collector), "2");
  EXPECT_EQ(collector.score()->value, 9);
}

}  // namespace
}  // namespace muster
