#include <gtest/gtest.h>
#include <sys/socket.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>
#include <string>

#include "base/unix_socket.h"
#include "reporting/agent_link.h"
#include "reporting/endings.h"
#include "reporting/probe_reporter.h"

namespace muster::runtime {
namespace {

using nlohmann::json;

class Reporting : public testing::Test {
 protected:
  Descriptor accept_rank() { return Descriptor(accept(listener_.get(), nullptr, nullptr)); }

  static std::string drain(const Descriptor& rank) {
    std::string text;
    char buffer[4096];
    for (ssize_t got = 0; (got = recv(rank.get(), buffer, sizeof buffer, MSG_DONTWAIT)) > 0;) {
      text.append(buffer, got);
    }
    return text;
  }

  static std::string last_line(const std::string& text) {
    return text.substr(text.rfind('\n', text.size() - 2) + 1);
  }

  std::string name_ = "@muster-reporting-test-" + std::to_string(std::random_device()());
  Descriptor listener_ = listen_at(name_);
};

TEST_F(Reporting, TheFirstReportGoesAtOnceAndTheNewestOfEachMetricAtTheEnd) {
  std::optional<ProbeReporter> reporter(std::in_place, ProbeReporter::Settings{name_},
                                        RankState{.rank = 3});
  const Descriptor rank = accept_rank();
  reporter->report(1, {{"loss", 0.25}});
  EXPECT_EQ(drain(rank), R"({"v":1,"rank":3,"step":1,"metrics":{"loss":0.25}})"
                         "\n");
  reporter->report(2, {{"accuracy", 0.75}, {"loss", 1}});
  reporter->report(3, {{"loss", 0.5}});
  reporter.reset();
  EXPECT_EQ(last_line(drain(rank)),
            R"({"v":1,"rank":3,"step":3,"metrics":{"accuracy":0.75,"loss":0.5}})"
            "\n");
  EXPECT_FALSE(accept_rank()) << "it was not asked to be a probe";
}

TEST_F(Reporting, AProbeNotesEachCallWhereTheAgentCanReadItAndTellsOfItsState) {
  ProbeReporter reporter({name_, true}, {});
  const Descriptor metrics = accept_rank(), probe = accept_rank();
  const Descriptor black_box = receive_descriptor(probe);
  reporter.set_membership(Membership::Joined);
  const Place here = Place::current();
  for (std::uint64_t number = 1; number <= 20; ++number) {
    reporter.enter({number, 8, 0, Operation::AllReduce, Element::Int64}, here);
  }
  reporter.finish(18);
  reporter.begin_wait(19, here);
  reporter.raise("bad \xff text");

  char slot[1024];
  ASSERT_EQ(pread(black_box.get(), slot, sizeof slot, 20 % 16 * sizeof slot), 1024);
  const json call = {
      {"number", 20},
      {"op", "all_reduce"},
      {"bytes", 8},
      {"detail", "sum of int64"},
      {"state", "Pending"},
      {"place", {{"file", here.file_name()}, {"line", here.line()}, {"function", "TestBody"}}}};
  EXPECT_EQ(json::parse(std::string(slot)),
            json({{"serial", 20}, {"channel", "1:0/muster"}, {"call", call}}));

  const json seen = json::parse(last_line(drain(probe)))["probe"];
  const json& calls = seen["channels"][0]["calls"];
  ASSERT_EQ(calls.size(), 16U);
  EXPECT_EQ(calls[13]["state"], "Done");
  EXPECT_EQ(calls[14]["state"], "Blocked");
  EXPECT_EQ(calls[15], call);
  EXPECT_EQ(seen["raised"]["text"], "bad \uFFFD text");
}

TEST_F(Reporting, AnAgentThatFallsBehindLosesWholeOldLines) {
  constexpr int kLines = 200000;
  AgentLink link(name_);
  const Descriptor rank = accept_rank();
  for (int line = 0; line < kLines; ++line) link.send("<" + std::to_string(line) + ">");
  std::string text = drain(rank);
  link.send("<" + std::to_string(kLines) + ">");
  text += drain(rank);

  int count = 0, last = -1;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line); ++count) {
    const int number = std::stoi(line.substr(1));
    ASSERT_EQ(line, "<" + std::to_string(number) + ">");
    ASSERT_GT(number, std::exchange(last, number));
  }
  EXPECT_LT(count, kLines);
  EXPECT_EQ(last, kLines);
}

TEST_F(Reporting, ALinkOutlivesItsAgent) {
  AgentLink link(name_);
  ASSERT_TRUE(accept_rank());
  EXPECT_EXIT(
      {
        signal(SIGPIPE, SIG_DFL);
        link.send("one");
        link.send("two");
        _exit(0);
      },
      testing::ExitedWithCode(0), "");
}

TEST(Endings, AnExceptionIsDescribedByItsTypeAndText) {
  EXPECT_EQ(describe(std::make_exception_ptr(std::out_of_range("bad batch"))),
            "std::out_of_range: bad batch");
  EXPECT_EQ(describe(std::make_exception_ptr(7)), "an exception of type int");
}

}  // namespace
}  // namespace muster::runtime
