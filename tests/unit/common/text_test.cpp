// Text, time, crypto and environments: everything that is a pure function of a few strings.
#include "common/text/text.h"

#include <gtest/gtest.h>

#include "common/crypto.h"
#include "common/os/environment.h"
#include "common/os/time.h"

namespace muster {
namespace {

TEST(Text, SplitKeepsEmptyPieces) {
  EXPECT_EQ(split("", ','), Strings{});
  EXPECT_EQ(split(",a,,b,", ','), (Strings{"", "a", "", "b", ""}));
  EXPECT_EQ(join(split(",a,,b,", ','), ","), ",a,,b,");
}

TEST(Text, ParsesOnlyWholeDecimalNumbers) {
  const struct {
    const char* text;
    std::optional<std::int64_t> integer;
    std::optional<double> number;
  } cases[] = {{"42", 42, 42},     {"+7", 7, 7},      {"-7", -7, -7},
               {"0755", 755, 755}, {"1.5", {}, 1.5},  {"10e-5", {}, 1e-4},
               {"", {}, {}},       {" 1", {}, {}},    {"1x", {}, {}},
               {"+-1", {}, {}},    {"0x10", {}, {}},  {"inf", {}, {}},
               {"nan", {}, {}},    {"1e999", {}, {}}, {"9223372036854775808", {}, 0x1p63}};
  for (const auto& c : cases) {
    EXPECT_EQ(parse_integer(c.text), c.integer) << c.text;
    EXPECT_EQ(parse_number(c.text), c.number) << c.text;
  }
}

TEST(Text, WritesForPeople) {
  const std::pair<std::string, std::string> cases[] = {
      {std::string(trim(" \t a b\r\n")), "a b"},
      {replace_all("aaa", "a", "aa"), "aaaaaa"},
      {counted(1, "GPU"), "1 GPU"},
      {counted(0, "GPU"), "0 GPUs"},
      {counted(2, "process"), "2 processes"},
      {counted(2, "launch"), "2 launches"},
      {ranges({7, 2, 0, 1, 3, 3}), "0-3, 7"},
      {ranges({}), ""},
      {table({{"NAME", "STEP"}, {"é", "1"}, {"longer", ""}}), "NAME    STEP\né       1\nlonger\n"},
      {shorten("abcdef", 6), "abcdef"},
      {shorten("abcdefg", 6), "abc..."},
      {shorten("ééééé", 6), "é..."},
      {printable("\x1b[1;31mred\x1b[0m\tand\a\x7f é\x1b["), "red and é"},
      {shell_join({"ls", "a b", "", "it's", "$HOME", "a=1,b"}),
       R"(ls 'a b' '' 'it'\''s' '$HOME' a=1,b)"}};
  for (const auto& [got, want] : cases) EXPECT_EQ(got, want);
}

TEST(Text, SentencesKeepNamesAsTheyAreSpelled) {
  const struct {
    const char *text, *want;
  } cases[] = {{" the job ended\n", "The job ended."},
               {"no, not that", "No, not that."},
               {"is it full?", "Is it full?"},
               {"muster ended it.", "muster ended it."},
               {"nvidia-smi failed", "nvidia-smi failed."},
               {"train.py is missing", "train.py is missing."},
               {" ", ""}};
  for (const auto& c : cases) EXPECT_EQ(sentence(c.text), c.want);
}

TEST(Text, TheLastRedrawIsWhatATerminalShows) {
  const struct {
    const char *line, *want;
  } cases[] = {
      {"plain", "plain"}, {"\r10%\r99%", "99%"}, {"10%\r99%\r\r", "99%"}, {"\r", ""}, {"", ""}};
  for (const auto& c : cases) EXPECT_EQ(last_redraw(c.line), c.want);
}

TEST(Text, SuggestsOnlyNearMisses) {
  const Strings fields{"nodes", "ranksPerNode", "env", "command"};
  const std::pair<const char*, std::optional<std::string>> cases[] = {
      {"rankPerNode", "ranksPerNode"},
      {"ranks_per_node", "ranksPerNode"},
      {"ndoes", "nodes"},
      {"ENV", "env"},
      {"image", std::nullopt},
      {"", std::nullopt}};
  for (const auto& [word, want] : cases) EXPECT_EQ(closest(word, fields), want) << word;
}

TEST(Text, MeasuresOnlyWellFormedUtf8) {
  const std::pair<std::string_view, std::size_t> cases[] = {{"ab", 1},
                                                            {"é", 2},
                                                            {"€", 3},
                                                            {"🚀", 4},
                                                            {"", 0},
                                                            {"\x80", 0},
                                                            {"\xC3", 0},
                                                            {"\xC0\xAF", 0},
                                                            {"\xE0\x80\xAF", 0},
                                                            {"\xED\xA0\x80", 0},
                                                            {"\xF4\x90\x80\x80", 0}};
  for (const auto& [text, want] : cases) {
    EXPECT_EQ(utf8_length(text), want) << testing::PrintToString(text);
  }
}

TEST(Time, ParsesDurations) {
  const std::pair<const char*, Duration> valid[] = {
      {"0", 0s},        {"500ms", 500ms},   {"1.5s", 1500ms},    {"90m", 90min},
      {"1h30m", 90min}, {" 1h 30m", 90min}, {"01:30:00", 90min}, {"1-12:00:00", 36h}};
  for (const auto& [text, want] : valid) {
    EXPECT_EQ(parse_duration(text), want) << text;
    EXPECT_EQ(parse_duration(format_duration(want)), want) << text;
  }
  for (const char* text : {"", "30", "h", "-5s", "1w", "1..5s", "10:30", "1::", "-1:00:00",
                           "1-2-3:00:00", "1:00:00-", "99999999999999999999d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Time, FormatsDurations) {
  const struct {
    Duration duration;
    const char *exact, *roughly;
  } cases[] = {{0ms, "0s", "0.0s"},
               {420ms, "420ms", "0.4s"},
               {192'500ms, "3m12s500ms", "3m12s"},
               {2h + 5min + 9s, "2h5m9s", "2h5m"},
               {49h + 5min, "2d1h5m", "2d1h"}};
  for (const auto& c : cases) {
    EXPECT_EQ(format_duration(c.duration), c.exact);
    EXPECT_EQ(approximate(c.duration), c.roughly);
  }
}

TEST(Time, EveryTimestampThatIsReadCanBeWritten) {
  for (const char* text :
       {"1000-01-02T03:04:05.678Z", "1969-12-31T23:59:59.250Z", "9999-12-31T23:59:59.999Z"})
    EXPECT_EQ(format_timestamp(parse_timestamp(text).value()), text);
  EXPECT_EQ(parse_timestamp("9999-12-31T23:59:59.9999Z"), std::nullopt);
}

TEST(Time, TimestampsAreRfc3339) {
  const Timestamp time(1'000'000'000'045ms);
  EXPECT_EQ(format_timestamp(time), "2001-09-09T01:46:40.045Z");
  EXPECT_EQ(parse_timestamp("2001-09-09T01:46:40.045Z"), time);
  EXPECT_EQ(parse_timestamp("2001-09-09T01:46:40Z"), time - 45ms);
  for (const char* text : {"", "2001-09-09", "2001-09-09T01:46:40", "2001-09-09T01:46:40xZ"}) {
    EXPECT_EQ(parse_timestamp(text), std::nullopt) << text;
  }
}

TEST(Crypto, Sha256MatchesFips180) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Crypto, HmacMatchesRfc4231) {
  const struct {
    std::string key, message, want;
  } cases[] = {{std::string(20, '\x0b'), "Hi There",
                "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7"},
               {"Jefe", "what do ya want for nothing?",
                "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"},
               {std::string(20, '\xaa'), std::string(50, '\xdd'),
                "773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe"},
               {std::string(131, '\xaa'), "Test Using Larger Than Block-Size Key - Hash Key First",
                "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54"}};
  for (const auto& c : cases) EXPECT_EQ(hmac_sha256(c.key, c.message), c.want);
}

TEST(Crypto, TokensDifferAndCompareWhole) {
  const std::string token = random_token();
  EXPECT_EQ(token.size(), 40U);
  EXPECT_EQ(token.find_first_not_of("bcdfghjkmnpqrstvwxz23456789"), std::string::npos);
  EXPECT_TRUE(same_secret(token, std::string(token)));
  EXPECT_FALSE(same_secret(token, random_token()));
  EXPECT_FALSE(same_secret(token, token.substr(0, 39)));
}

TEST(Environment, ErasesNamesAndPrefixes) {
  auto environment = parse_environment({"A=1=2", "AB=", "SLURM_JOB=3", "no equals sign"});
  EXPECT_EQ(lookup(environment, "A"), "1=2");
  erase_matching(environment, {"A", "SLURM_*"});
  EXPECT_EQ(environment, (Environment{{"AB", ""}}));
}

TEST(Environment, NamesAreTheShells) {
  for (const char* name : {"A", "_a1"}) EXPECT_TRUE(is_variable_name(name)) << name;
  for (const char* name : {"", "1A", "A-B", "A=B", "é"})
    EXPECT_FALSE(is_variable_name(name)) << name;
}

}  // namespace
}  // namespace muster
