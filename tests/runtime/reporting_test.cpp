#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "progress.h"
#include "reporter.h"

namespace muster::runtime {
namespace {

using namespace std::chrono_literals;

Report report_at(std::int64_t step) {
  return {.step = step, .loss = 0.25, .samples_per_second = 100.5, .accuracy = std::nullopt};
}

class ReporterTest : public testing::Test {
 protected:
  void SetUp() override {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    name_.copy(address.sun_path + 1, name_.size() - 1, 1);
    const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name_.size());
    ASSERT_EQ(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), length), 0);
    ASSERT_EQ(listen(listener_.get(), 1), 0);
  }

  Descriptor accept_rank() { return Descriptor(accept(listener_.get(), nullptr, nullptr)); }

  static std::string drain(const Descriptor& rank) {
    std::string text;
    char buffer[4096];
    for (ssize_t got = 0; (got = recv(rank.get(), buffer, sizeof buffer, MSG_DONTWAIT)) > 0;) {
      text.append(buffer, got);
    }
    return text;
  }

  std::string name_ = "@muster-reporter-test-" + std::to_string(std::random_device()());
  Descriptor listener_{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)};
};

TEST_F(ReporterTest, WritesOneJsonLineForEachReport) {
  Reporter reporter(name_, 3);
  reporter.send(report_at(1));
  reporter.send({.step = 2, .loss = 0.5, .samples_per_second = 8, .accuracy = 0.75});
  EXPECT_EQ(
      drain(accept_rank()),
      R"({"v":1,"rank":3,"step":1,"metrics":{"loss":0.25,"samplesPerSecond":100.5}})"
      "\n"
      R"({"v":1,"rank":3,"step":2,"metrics":{"loss":0.5,"samplesPerSecond":8.0,"accuracy":0.75}})"
      "\n");
}

TEST_F(ReporterTest, AnAgentThatFallsBehindLosesWholeOldReports) {
  constexpr int kReports = 50000;
  Reporter reporter(name_, 0);
  const Descriptor rank = accept_rank();
  for (int step = 0; step < kReports; ++step) reporter.send(report_at(step));
  std::string text = drain(rank);
  reporter.send(report_at(kReports));
  text += drain(rank);

  int count = 0;
  int last_step = -1;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line); ++count) {
    const int step = nlohmann::json::parse(line).at("step");
    ASSERT_GT(step, last_step);
    last_step = step;
  }
  EXPECT_LT(count, kReports);
  EXPECT_EQ(last_step, kReports);
}

TEST_F(ReporterTest, OutlivesItsAgent) {
  Reporter reporter(name_, 0);
  ASSERT_TRUE(accept_rank());
  EXPECT_EXIT(
      {
        signal(SIGPIPE, SIG_DFL);
        reporter.send(report_at(1));
        reporter.send(report_at(2));
        _exit(0);
      },
      testing::ExitedWithCode(0), "");
}

TEST(Progress, ReportsTheFirstStepThenFiveTimesASecond) {
  const Progress::Time start;
  Progress progress;
  progress.start_epoch(start);
  std::vector<std::int64_t> steps;
  for (int step = 1; step <= 10; ++step) {
    if (const auto report = progress.finish_step(10, 10.0 * step, start + step * 50ms)) {
      steps.push_back(report->step);
      EXPECT_DOUBLE_EQ(report->loss, step);
      EXPECT_DOUBLE_EQ(report->samples_per_second, 200);
    }
  }
  EXPECT_EQ(steps, (std::vector<std::int64_t>{1, 5, 9}));
}

TEST(Progress, SummarizesOneEpochBySampleAndKeepsCountingSteps) {
  const Progress::Time start;
  Progress progress;
  progress.start_epoch(start);
  progress.finish_step(100, 900, start + 1s);
  progress.start_epoch(start + 10s);
  progress.finish_step(30, 30, start + 11s);
  progress.finish_step(10, 50, start + 12s);
  EXPECT_EQ(epoch_line(2, 3, progress.summarize_epoch(0.85126)),
            "epoch 2/3 step=3 loss=2.0000 accuracy=0.8513 samplesPerSecond=20");
}

}  // namespace
}  // namespace muster::runtime
