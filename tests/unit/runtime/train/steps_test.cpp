// The arithmetic of a training step: its passes, its rate and its metrics.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "train/passes.h"
#include "train/progress.h"
#include "train/schedule.h"

namespace muster::runtime {
namespace {

using namespace std::chrono_literals;

// Samples that are not counted are in brackets.
std::string passes_of(const std::vector<std::size_t>& share, std::size_t batch_size) {
  std::string text;
  for (const Pass& pass : cut_into_passes(share, batch_size, 10)) {
    for (std::size_t i = 0; i < pass.samples.size(); ++i) {
      const std::string sample = std::to_string(pass.samples[i]);
      text += i < pass.counted ? sample : "(" + sample + ")";
    }
    text += ";";
  }
  return text;
}

TEST(Passes, AreEvenAndLeaveNoSampleAloneUnlessAskedTo) {
  EXPECT_EQ(passes_of({}, 4), "");
  EXPECT_EQ(passes_of({1, 2, 3, 4}, 2), "12;34;");
  EXPECT_EQ(passes_of({1, 2, 3, 4, 5}, 4), "12;345;");
  EXPECT_EQ(passes_of({9}, 4), "9(0);");
  EXPECT_EQ(passes_of({1, 2}, 1), "1;2;");
}

TEST(Schedule, WarmsUpAndThenStaysOrFalls) {
  Options options{.learning_rate = 8, .warmup_steps = 4};
  EXPECT_EQ(learning_rate_at(options, 0, 10), 2);
  EXPECT_EQ(learning_rate_at(options, 3, 10), 8);
  EXPECT_EQ(learning_rate_at(options, 9, 10), 8);
  options.schedule = ScheduleKind::Cosine;
  EXPECT_EQ(learning_rate_at(options, 4, 10), 8);
  EXPECT_DOUBLE_EQ(learning_rate_at(options, 6, 10), 6);
  EXPECT_GT(learning_rate_at(options, 9, 10), 0);
  EXPECT_EQ(learning_rate_at(options, 3, 4), 8);
}

TEST(Progress, SummarizesOneEpochBySampleAndKeepsCountingSteps) {
  Progress progress;
  progress.finish_step(100, 900, 5s);
  progress.start_next_epoch();
  progress.finish_step(30, 30, 1s);
  EXPECT_EQ(progress.finish_step(10, 50, 1s), (Metrics{{"loss", 5}, {"samplesPerSecond", 20}}));
  Metrics summary = progress.summarize_epoch();
  summary["accuracy"] = 0.85126;
  EXPECT_EQ(epoch_line(progress.position(), 3, summary),
            "epoch 2/3 step=3 loss=2.0000 accuracy=0.8513 samplesPerSecond=20");
}

TEST(Progress, ResumesAnEpochsLossButNotItsSpeed) {
  Progress before;
  before.finish_step(10, 10, 1s);
  Progress after(before.position());
  EXPECT_EQ(after.summarize_epoch(), (Metrics{{"loss", 1}}));
  after.finish_step(10, 30, 5s);
  EXPECT_EQ(after.summarize_epoch(), (Metrics{{"loss", 2}, {"samplesPerSecond", 2}}));
  EXPECT_EQ(after.position().batch, 2U);
}

TEST(Progress, ShowsTheDigitsOfATinyLoss) {
  EXPECT_EQ(epoch_line({.step = 1, .epoch = 1}, 1, {{"loss", 0.5}, {"testLoss", 1.25e-5}}),
            "epoch 1/1 step=1 loss=0.5000 testLoss=1.2500e-05");
}

}  // namespace
}  // namespace muster::runtime
