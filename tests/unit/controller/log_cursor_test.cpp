#include "backends/kubernetes/log_cursor.h"

#include <gmock/gmock.h>

#include "common/crypto.h"

namespace muster {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

std::string stamped(int nanosecond, const std::string& line) {
  return formatted("2027-01-01T00:00:00.{:09}Z {}\n", nanosecond, line);
}

std::string stamped_heading() { return stamped(1, log_heading(1, 0)); }

KeptLog kept_of(const std::string& text, std::optional<std::int64_t> lines_before = 0) {
  KeptLog log{.lines_before = lines_before, .is_cut = lines_before > 0};
  log.hold(text, 1000);
  return log;
}

LogCursor cursor_after(const std::string& piece, const LogQuery& query = {}) {
  LogCursor cursor(1, 0, query);
  cursor.begin();
  cursor.add(piece);
  return cursor;
}

TEST(LogCursor, GoesOnAmongLinesOfOneTimeAndText) {
  const std::string start = stamped_heading() + stamped(2, "a") + stamped(2, "a");
  const std::string all = start + stamped(2, "a") + stamped(3, "b");
  LogCursor cursor = cursor_after(all.substr(0, start.size() + 10));
  EXPECT_EQ(cursor.begin().at("sinceTime"), "2027-01-01T00:00:00.000000002Z");
  EXPECT_EQ(cursor.add(all), "a\nb\n");
  EXPECT_EQ(cursor.add(stamped(1, "after the clock was set back")),
            "after the clock was set back\n");
}

TEST(LogCursor, SaysWhenItsPlaceHasBeenRotatedAway) {
  LogCursor cursor = cursor_after(stamped_heading() + stamped(2, "a"));
  cursor.begin();
  EXPECT_EQ(cursor.add(stamped(9, "d")), "");
  ASSERT_TRUE(cursor.has_gap());
  EXPECT_TRUE(cursor.reaches_gap(kept_of("d\ne\n", 3)));
  EXPECT_FALSE(cursor.reaches_gap(kept_of("e\n", 4)));
  EXPECT_EQ(cursor.rest_of(kept_of("a\nb\nc\nd\n")), "b\nc\nd\n");
  EXPECT_THAT(cursor.pass_gap(), EndsWith("has rotated the log.\nd\n"));
}

TEST(LogCursor, TakesTheRestFromTheKeptCopy) {
  const LogCursor counting = cursor_after(stamped_heading() + stamped(2, "a"));
  EXPECT_EQ(counting.rest_of(kept_of("a\na\n")), "a\n");
  EXPECT_EQ(counting.rest_of(kept_of("e\n", 4)),
            "[muster] 3 earlier lines of launch 1, node 0 could not be kept.\ne\n");
  const LogCursor tailing = cursor_after(stamped(5, "b"), {.tail = 1});
  EXPECT_EQ(tailing.rest_of(kept_of("a\nb\nc\n")), "c\n");
  EXPECT_THAT(tailing.rest_of(kept_of("a\n", std::nullopt)),
              testing::StartsWith("[muster] The pod"));
  EXPECT_EQ(cursor_after("", {.rank = 1, .tail = 2})
                .rest_of(kept_of("[rank 1] a\n[rank 0] b\n[rank 1] c\n")),
            "c\n");
}

TEST(LogCursor, DoesNotTakeAKubeletsExcuseForALine) {
  LogCursor cursor = cursor_after("");
  EXPECT_EQ(cursor.add("unable to retrieve container logs for containerd://1"), "");
  EXPECT_THAT(cursor.leftover(), HasSubstr("unable"));
}

TEST(KeptLog, HoldsTheLastLinesThatFitAndCountsTheOthers) {
  std::string text;
  for (int line = 0; line < 500; ++line) text += sha256(std::to_string(line)) + "\n";
  const KeptLog log = kept_of(text);
  EXPECT_LE(decode_base64(log.gzip).size(), 1000);
  EXPECT_TRUE(log.is_cut);
  EXPECT_EQ(log.lines().back(), sha256("499"));
  EXPECT_EQ(log.lines().front(), sha256(std::to_string(log.lines_before.value_or(0))));
}

}  // namespace
}  // namespace muster
