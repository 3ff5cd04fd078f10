#include "common/doc/codec.h"

#include <gtest/gtest.h>

#include <cmath>

#include "common/doc/schema.h"
#include "common/doc/sparse_json.h"
#include "common/doc/yaml.h"
#include "support/checks.h"

namespace muster {
namespace {

enum class Mode { Fast, Careful };

const Strings& names_of(Mode /*unused*/) {
  static const Strings kNames{"fast", "careful"};
  return kNames;
}

struct Limits {
  int retries = 3;
  std::optional<Duration> time;

  static Type describe() {
    return record<Limits>("Limits", "When to give up.",
                          {field("retries", &Limits::retries, "How often.").between(0, 9),
                           field("time", &Limits::time, "How long.")});
  }
};

struct Task {
  std::string name;
  Mode mode = Mode::Fast;
  bool quiet = false;
  Strings args;
  std::map<std::string, double> weights;
  std::optional<Limits> limits;

  static Type describe() {
    return record<Task>("Task", "Some work.",
                        {field("name", &Task::name, "What to call it.").required(),
                         field("mode", &Task::mode, "One | the other."),
                         field("quiet", &Task::quiet), field("args", &Task::args).kept_empty(),
                         field("weights", &Task::weights), field("limits", &Task::limits)});
  }
};

// The task as muster would write it, or else everything that is wrong with it.
std::string decoded(std::string_view yaml) {
  Problems problems;
  Task task;
  decode(parse_yaml(yaml, "t.yaml", problems), type_of<Task>(), &task, Unknown::Refuse, problems);
  return problems.empty() ? to_json(task) : InvalidDocument(problems).what();
}

TEST(Codec, ConvertsScalarsByTheirField) {
  const std::pair<const char*, const char*> cases[] = {
      {"name: a\nlimits:\n", R"({"name":"a","mode":"fast","quiet":false,"args":[]})"},
      {"{name: 1.10, mode: careful, quiet: yes, args: [0755, True, 10e-5], weights: {a: 10e-5}, "
       "limits: {retries: '2.0', time: '01:30:00'}}",
       R"({"name":"1.10","mode":"careful","quiet":true,"args":["0755","True","10e-5"],)"
       R"("weights":{"a":0.0001},"limits":{"retries":2,"time":"1h30m"}})"}};
  for (const auto& [yaml, want] : cases) {
    EXPECT_EQ(decoded(yaml), want);
    EXPECT_EQ(to_json(from_json<Task>(want)), want);
  }
}

TEST(SparseJson, LeavesOutDefaultsAndLosesNothing) {
  for (const char* text : {R"({"name":""})", R"({"name":"a","limits":{}})",
                           R"({"name":"a\n","mode":"careful","quiet":true,"args":["","b"],)"
                           R"("weights":{"a":0.5},"limits":{"retries":0,"time":"1h30m"}})"}) {
    Task task;
    EXPECT_TRUE(read_known_json(text, type_of<Task>(), &task)) << text;
    EXPECT_EQ(to_json(task), to_json(from_json<Task>(text)));
    EXPECT_EQ(to_sparse_json(task), text);
  }
}

TEST(SparseJson, RefusesAndSkipsWhatTheDecoderDoes) {
  for (const char* text : {"{}", "[]", R"({"name":"a")", R"({"name":"a","mode":"slow"})",
                           R"({"name":"a","limits":{"retries":10}})"})
    EXPECT_THROW(from_sparse_json<Task>(text), Error) << text;
  EXPECT_TRUE(from_sparse_json<Task>(R"({"name":"a","new":1,"quiet":true})").quiet);
}

TEST(SparseJson, ReadsEachSpellingAsTheDecoderDoes) {
  const auto outcome = [](const auto& read) {
    try {
      return to_json(read());
    } catch (const Error& error) {
      return std::string(error.what());
    }
  };
  const Strings words =
      split(R"(1 -0 007 1. .5 -.5 1.5e3 1e 1e999 inf nan +1 2.0 10 4294967297 true tru )"
            R"(null nullx "1" "a\"b\\" "\u00e9" "é" "\x" "a [] [1,] {} 1} 1,)",
            ' ');
  for (const std::string& word : words) {
    for (const char* form :
         {R"({"name":@})", R"({"name":"a","quiet":@})", R"({"name":"a","args":[@]})",
          R"({"name":"a","weights":{"w":@}})", R"({"name":"a","weights":{@:1}})",
          R"( { "name" : "a" , "limits" : { "retries" : @ } } )"}) {
      const std::string text = replace_all(form, "@", word);
      EXPECT_EQ(outcome([&] { return from_sparse_json<Task>(text); }),
                outcome([&] { return from_json<Task>(text); }))
          << text;
    }
  }
}

TEST(FullJson, IsWhatTheEncoderWrites) {
  for (const Task& task : {Task{}, Task{.name = "a\n\xff", .args = {"", "b"}, .limits = Limits{}},
                           Task{.weights = {{"a\"", 1e-7}, {"b", NAN}}, .limits = Limits{0, 1h}}})
    EXPECT_EQ(to_full_json(task), to_json(task));
}

TEST(Codec, SaysWhatWhereAndHowToFix) {
  const struct {
    const char *yaml, *what, *fix;
  } cases[] = {
      {"mode: fast", "1:1: name: `name` is missing", "add it. What to call it."},
      {"nmae: a", "1:1: nmae: unknown field `nmae`; did you mean `name`?", "rename it to `name`"},
      {"name: a\nretries: 1", "2:1: retries: unknown field `retries`",
       "it belongs at `limits.retries`; check the indentation"},
      {"name: a\nlimits: {colour: 1}", "2:10: limits.colour: unknown field `colour`",
       "remove it; the fields here are retries, time"},
      {"name: a\nlimits: {time:30s}", "2:10: limits.time:30s: unknown field `time:30s`",
       "put a space after the colon"},
      {"name: a\nmode: carefull", "2:7: mode: expected one of fast, careful, found `carefull`",
       "did you mean `careful`?"},
      {"name: a\nquiet: 2", "2:8: quiet: expected true or false, found `2`", "write true or false"},
      {"name: a\nargs: x y", "2:7: args: expected a list, found `x y`",
       "write it as [first, second]"},
      {"name: a\nargs: [x, {y: z}]", "2:11: args[1]: expected text, found a mapping",
       "quote it if it holds `: ` or starts with [ or {"},
      {"name: a\nweights:\n  w:\n", "3:3: weights.w: expected a number, found nothing",
       "write one such as 1, 0.5 or 1e-4"},
      {"name: a\nlimits: {retries: 10}", "2:19: limits.retries: `10` is out of range",
       "use a number from 0 to 9"},
      {"name: a\nlimits: {retries: 1.5}",
       "2:19: limits.retries: expected a whole number, found `1.5`",
       "write one in digits, such as 2"},
      {"name: a\nlimits: {time: 30}", "2:16: limits.time: expected a duration, found `30`",
       "give it a unit, as in 30s, 90m or 4h, or write [days-]HH:MM:SS"},
      {"", "1:1: expected a mapping, found nothing",
       "write `name: value` pairs, with a space after each colon"}};
  for (const auto& c : cases) {
    EXPECT_EQ(decoded(c.yaml), formatted("t.yaml:{}\n  fix: {}", c.what, c.fix));
  }
}

TEST(Codec, ReportsEveryProblemInLineOrder) {
  EXPECT_EQ(decoded("quiet: 2\nmode: fast\nmode: fast\n"),
            "t.yaml:1:1: name: `name` is missing\n  fix: add it. What to call it.\n"
            "t.yaml:1:8: quiet: expected true or false, found `2`\n  fix: write true or false\n"
            "t.yaml:3:1: mode: duplicate key `mode`, first on line 2\n  fix: keep one of them");
}

TEST(Codec, SkipsAnotherReleasesFieldsButNotBadValues) {
  EXPECT_EQ(from_json<Task>(R"({"name":"a","future":[1]})").name, "a");
  EXPECT_EQ(error_of([] { from_json<Task>(R"({"name":"a","quiet":[]})"); }),
            "quiet: expected true or false, found a list\n  fix: write true or false");
}

TEST(Schema, FollowsTheDeclaration) {
  Value definitions;
  EXPECT_EQ(write_json(schema_of(type_of<Task>(), "#/$defs/", definitions)),
            R"({"$ref":"#/$defs/Task"})");
  EXPECT_EQ(write_json(definitions["Task"]),
            R"({"type":"object","description":"Some work.","properties":{)"
            R"("name":{"type":"string","description":"What to call it."},)"
            R"("mode":{"type":"string","enum":["fast","careful"],)"
            R"("description":"One | the other.","default":"fast"},)"
            R"("quiet":{"type":"boolean","default":false},)"
            R"("args":{"type":"array","items":{"type":"string"}},)"
            R"("weights":{"type":"object","additionalProperties":{"type":"number"}},)"
            R"("limits":{"$ref":"#/$defs/Limits"}},)"
            R"("required":["name"],"additionalProperties":false})");
  EXPECT_EQ(write_json(definitions["Limits"]["properties"]["retries"]),
            R"({"type":"integer","description":"How often.","default":3,"minimum":0,"maximum":9})");
}

TEST(Schema, ReferenceHasATableForEachRecord) {
  EXPECT_EQ(reference_of(type_of<Task>()), R"(
## Task

Some work.

| Field | Type | Default | Meaning |
|---|---|---|---|
| `name` | string | required | What to call it. |
| `mode` | `fast`, `careful` | `fast` | One \| the other. |
| `quiet` | boolean | `false` |  |
| `args` | list of string |  |  |
| `weights` | map of number |  |  |
| `limits` | [Limits](#limits) |  |  |

## Limits

When to give up.

| Field | Type | Default | Meaning |
|---|---|---|---|
| `retries` | integer | `3` | How often. |
| `time` | duration |  | How long. |
)");
}

}  // namespace
}  // namespace muster
