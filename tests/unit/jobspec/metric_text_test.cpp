#include "jobspec/plan/metric_text.h"

#include <gmock/gmock.h>

#include "support/checks.h"

namespace muster {
namespace {

std::string shown(const std::optional<Reading>& reading) {
  return !reading         ? "none"
         : reading->value ? formatted("{}", *reading->value)
                          : "? " + reading->text;
}

TEST(PrintedNumber, IsReadWholeOrRefused) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {" 2.300 acc=1", "2.3"},
      {"-   1.5", "-1.5"},
      {"\xe2\x88\x92"
       "1.5",
       "-1.5"},
      {"0002.50,acc=1", "2.5"},
      {"1,234.56, next", "1234.56"},
      {"1_234_567", "1234567"},
      {"1\xe2\x80\xaf"
       "234.5",
       "1234.5"},
      {"3.", "3"},
      {".5e-3)", "0.0005"},
      {"91.5%", "91.5"},
      {"0.31+/-0.02", "0.31"},
      {"3 250/400", "3"},
      {"0.5 M=3", "0.5"},
      {"00000nan", "nan"},
      {"-INF", "-inf"},
      {"1e999", "inf"},
      {"tensor([0.5], device='cuda:0')", "0.5"},
      {"np.float16(0.5)", "0.5"},
      {"'0.5'", "0.5"},
      {"0,31", "? 0,31"},
      {"0,312 x", "? 0,312"},
      {"1.234,56", "? 1.234,56"},
      {"1,2345", "? 1,2345"},
      {"1 234.5", "? 1 234.5"},
      {"1.2k", "? 1.2k"},
      {"1.2 M", "? 1.2 M"},
      {"***1.5", "? ***1.5"},
      {"0x1f", "? 0x1f"},
      {"0.3/0.4", "? 0.3/0.4"},
      {"tensor([0.3, 0.4])", "? tensor([0.3"},
      {"[128,256]", "? [128,256]"},
      {"0.5val_loss=0.6", "? 0.5val_loss=0.6"},
      {"None", "none"},
      {"info", "none"},
      {" acc=0.5", "none"},
      {"0.31.ckpt", "none"},
      {"0.31-epoch=3.pt'", "none"}};
  for (const auto& [text, want] : cases) EXPECT_EQ(shown(read_value(text)), want) << text;
}

TEST(MetricPattern, ReadsTheWholeNumberWhateverItsGroupForesaw) {
  const std::vector<std::array<const char*, 3>> cases{
      {R"(loss:\s+([\d.e\-]+))", "val loss:  1.5e-2, next", "0.015"},
      {R"(loss: ([\d.]+))", "loss: 1.5e-05", "1.5e-05"},
      {R"(loss: ([\d.]+))", "loss: 1,234.5", "1234.5"},
      {R"(loss: ([\d.]+))", "loss: -0.5", "-0.5"},
      {R"(loss: ([\d.]+))", "loss: nan", "nan"},
      {R"(loss: ([\d.]+))", "loss: 0,5", "? 0,5"},
      {R"(loss: (\S+) \(val\))", "loss:   2.3 (val)", "2.3"},
      {R"(loss: (\S+) \(val\))", "loss:   2.3 (train)", "none"},
      {R"(loss: (\S+))", "loss: 2.3k", "? 2.3k"},
      {R"(loss.*(\d+))", "loss is -12.75", "-12.75"},
      {R"(top-(\d+))", "top-5", "5"},
      {R"(took ([\d.]+)s)", "took 1.5s", "1.5"},
      {R"((?:epoch|round) (\d{1,3})/)", "epoch 3/10", "3"},
      {R"(Validation ([\d.]+))", "Validation inference", "none"},
      {R"(Validation (\S+))", "Validation nanoGPT", "none"},
      {R"(Validation: (\d+\.\d+))", "Validation: 0 batches skipped", "none"},
      {R"(^result,([\d.]+),)", "result,91,100", "91"},
      {R"(\((\d+)\))", "none", "none"}};
  for (const auto& [pattern, line, want] : cases)
    EXPECT_EQ(shown(MetricPattern(pattern).find_in(line)), want) << pattern << " in " << line;
}

TEST(MetricPattern, RefusesWhatIsNoneOrHasNoGroup) {
  for (const char* pattern : {"(a{1000}){1000}", "(a)\\1", "(a", "a"})
    EXPECT_THAT(error_of([&] { const MetricPattern refused(pattern); }),
                testing::HasSubstr("first group"))
        << pattern;
}

TEST(Assignments, LeaveOutAnAsideOnTheSameName) {
  for (const char* line : {"a=5 (best a=3)", "a=5, best a=3", "a=5 [a=3]", "f(g(a=3) :-( a=5"})
    EXPECT_EQ(assignments_in(line).at("a").value, 5) << line;
}

TEST(Assignments, LeaveOutNativeLogs) {
  for (const std::string log :
       {"[W101 22:00:00.123456789 socket.cpp:200] [c10d] The hostname cannot be retrieved. err=-3",
        "[rank1]:[E ProcessGroupNCCL.cpp:616] rank=1", "vm:7:9 [0] NCCL INFO nranks=2"}) {
    EXPECT_TRUE(assignments_in(log).empty()) << log;
    EXPECT_EQ(assignments_in("loss=5 " + log).size(), 1U) << log;
  }
  EXPECT_EQ(assignments_in("[I 12:00:01 train.py:20] loss=5").size(), 1U);
}

TEST(ProgressBar, IsToldFromOtherBrackets) {
  for (const char* bar :
       {"\r 50%|#| 1/2 [00:01<00:01, 1.2s/it, loss=9]", "12it [00:01,  9.1it/s, a=1]",
        "a=1: 100%|#| 2.0k/2.0k [00:01<00:00, 1.2kB/s, b=[1], c=2]",
        "  0%| | 0/9 [00:00<?, ?it/s, a=1]", "Val: 0it [00:00, ?it/s]"})
    EXPECT_EQ(without_progress_bar(bar + std::string("x=1")), "x=1");
  for (const char* line : {"a=0.3 [00:12, 431 img/s]", "a=0.3 [0:00:12 elapsed, saved to runs/a]",
                           "[12:00:01 logs/a] a=1"})
    EXPECT_EQ(without_progress_bar(line), line);
}

TEST(TrainingPoint, IsFoundInTheUsualForms) {
  for (const char* line : {"epoch=3 step=1200", "Epoch [3/10] Step 1,200 best_epoch=1",
                           "{'epoch': 3.0, 'global_step': 1200}"}) {
    EXPECT_EQ(point_in(line).epoch, 3) << line;
    EXPECT_EQ(point_in(line).step, 1200) << line;
  }
  EXPECT_FALSE(point_in("epochs=10 s/step 3 best_epoch=2 keep 5").is_known());
}

}  // namespace
}  // namespace muster
