#include "cli/output/line_filter.h"

#include <gtest/gtest.h>

#include "common/text/text.h"

namespace muster {
namespace {

std::string printed_by(int rank, const Strings& lines) {
  std::string text;
  for (const auto& line : lines) text += formatted("[rank {}] {}\n", rank, line);
  return text;
}

TEST(LineFilter, ShowsALineAsOftenAsOneRankPrintedIt) {
  LineFilter filter({.hides_repeats = true});
  const std::string twice = printed_by(3, {"tick", "tick"});
  EXPECT_EQ(filter.shown_of(twice, now()), twice);
  EXPECT_FALSE(filter.has_hidden_repeats());
  EXPECT_EQ(filter.shown_of(printed_by(0, {"tick", "tick", "tick", "own"}), now()),
            printed_by(0, {"tick", "own"}));
  EXPECT_TRUE(filter.has_hidden_repeats());
}

TEST(LineFilter, ShowsATracebackWholeIfAnyOfItDiffers) {
  LineFilter filter({.hides_repeats = true});
  const auto traceback = [](int rank, const char* error) {
    return printed_by(rank, {"Traceback (most recent call last):", "  File \"a.py\"", error});
  };
  EXPECT_EQ(filter.shown_of(traceback(0, "KeyError") + traceback(1, "KeyError"), now()),
            traceback(0, "KeyError"));
  EXPECT_EQ(filter.shown_of(traceback(2, "OSError"), now()), traceback(2, "OSError"));
}

TEST(LineFilter, TakesTheSameWordsMuchLaterForNews) {
  LineFilter filter({.hides_repeats = true});
  const Instant start = now();
  filter.shown_of(printed_by(0, {"NaN"}), start);
  EXPECT_EQ(filter.shown_of(printed_by(1, {"NaN"}), start + 31s), "");
  EXPECT_EQ(filter.shown_of(printed_by(2, {"NaN"}), start + 10min), printed_by(2, {"NaN"}));
}

TEST(LineFilter, HidesALocalRankOnEveryNodeAndKeepsMustersLines) {
  LineFilter filter({.ranks_per_node = 2, .hidden_local_ranks = {1}});
  const std::string kept = printed_by(0, {"a"}) + printed_by(2, {"a"}) + "[muster] attempt 2\n";
  EXPECT_EQ(filter.shown_of(printed_by(1, {"a"}) + kept + printed_by(3, {"b"}), now()), kept);
}

}  // namespace
}  // namespace muster
