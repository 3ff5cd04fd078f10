// Sweep files, and the values that their trials get.
#include <gmock/gmock.h>

#include <set>

#include "common/doc/codec.h"
#include "jobspec/load/job_file.h"
#include "jobspec/plan/search_space.h"
#include "support/checks.h"

namespace muster {
namespace {

using testing::HasSubstr;

Sweep sweep_from(const std::string& spec, const Strings& assignments = {}) {
  LoadOptions options{.base = "/base"};
  for (const auto& it : assignments) options.overrides.push_back(Override::parse(it));
  return load_sweep_text(
             "apiVersion: muster.dev/v1\nkind: Sweep\nspec:\n  job: {command: [a]}\n" + spec,
             "s.yaml", options)
      .sweep;
}

TEST(Sweep, AGridHasEveryCombinationOnce) {
  const SweepSpec spec =
      sweep_from("  search: {method: grid}\n  space: {a: {int: [1, 2]}, b: {choice: [x, 1.10]}}")
          .spec;
  Strings all;
  for (int number = 1; number <= trial_count(spec); ++number)
    all.push_back(to_json(values_of_trial(spec, number)));
  EXPECT_EQ(all, (Strings{R"({"a":1,"b":"x"})", R"({"a":1,"b":1.10})", R"({"a":2,"b":"x"})",
                          R"({"a":2,"b":1.10})"}));
}

TEST(Sweep, DrawsCoverTheirRangesEvenlyAndReadAsNumbers) {
  const SweepSpec spec = sweep_from(
                             "  search: {trials: 2000}\n  space: {lr: {logUniform: [1e-8, 1]}, n: "
                             "{int: [1, 4], log: true}, "
                             "narrow: {uniform: [0.9999990, 0.9999991]}}")
                             .spec;
  int small = 0;
  std::set<std::string> wholes, narrows;
  for (int number = 1; number <= 2000; ++number) {
    const Params values = values_of_trial(spec, number);
    const std::string& lr = values.at("lr").text;
    EXPECT_THAT(lr, testing::MatchesRegex("[0-9]\\.[0-9]+(e-0[5-8])?"));
    small += parse_number(lr) < 1e-4 ? 1 : 0;
    wholes.insert(values.at("n").text);
    narrows.insert(values.at("narrow").text);
  }
  EXPECT_NEAR(small, 1000, 100);
  EXPECT_EQ(wholes, (std::set<std::string>{"1", "2", "3", "4"}));
  EXPECT_GT(narrows.size(), 500);
}

TEST(Sweep, AValueFollowsFromTheSeedTheTrialAndItsNameAlone) {
  const auto lr = [](const std::string& more, const std::string& seed) {
    return values_of_trial(sweep_from("  search: {trials: 9, seed: " + seed +
                                      "}\n  space: {lr: {uniform: [0, 1]}" + more + "}")
                               .spec,
                           5)
        .at("lr")
        .text;
  };
  EXPECT_EQ(lr("", "1"), lr(", a: {int: [1, 9]}", "1"));
  EXPECT_NE(lr("", "1"), lr("", "2"));
}

TEST(Sweep, AnOverrideThatIsNotTheSweepsIsItsJobs) {
  const SweepSpec spec = sweep_from("  search: {trials: 1}\n  space: {a: {int: [1, 2]}}",
                                    {"search.trials=4", "nodes=2", "timeLimit=1h"})
                             .spec;
  EXPECT_EQ(spec.search.trials, 4);
  EXPECT_EQ(spec.job.nodes, 2);
  EXPECT_EQ(spec.job.time_limit, std::nullopt);
  EXPECT_EQ(spec.job.working_dir, "/base");
}

TEST(Sweep, MistakesAreNamedWithTheirLines) {
  const std::string one = "  search: {trials: 1}\n  space: {a: {int: [1, 2]}}\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"  space: {a: {int: [1, 2]}}", "needs a number of trials"},
      {"  search: {trials: 1}\n  space: {a: {logUniform: [0, 1]}}",
       "s.yaml:6:15: spec.space.a.logUniform: a logarithmic range"},
      {"  search: {trials: 1}\n  space: {a: {uniform: [2, 1]}}", "the lower first"},
      {"  search: {method: grid}\n  space: {a: {uniform: [0, 1]}}", "values that can be listed"},
      {"  search: {method: grid}\n  space: {a: {int: [-2147483648, 2147483647]}}",
       "10000 trials at most"},
      {one + "  keepBest: 1", "nothing says which trial is better"},
      {one + "  objective: {metric: a, pattern: 'x'}", "has no group"},
      {one + "  objective: {metric: a}\n  earlyStopping: {asha: {maxReports: 1}}",
       "ever be compared"}};
  for (const auto& it : cases)
    EXPECT_THAT(error_of([&] { sweep_from(it.first); }), HasSubstr(it.second));
  EXPECT_THAT(error_of([&] { sweep_from(one, {R"(command=["${params.b}"])"}); }),
              HasSubstr("spec.job.command[0]: `params` has no `b`"));
  EXPECT_EQ(
      split(error_of([] { sweep_from("  search: {trials: 1}\n  space: {a: {unifrom: [0, 1]}}"); }),
            '\n')
          .size(),
      2);
}

}  // namespace
}  // namespace muster
