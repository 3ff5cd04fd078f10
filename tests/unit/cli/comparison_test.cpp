#include "cli/output/comparison.h"

#include <gtest/gtest.h>

#include "common/doc/codec.h"

namespace muster {
namespace {

Value comparison_of_params(const Value& one, const Value& other) {
  std::vector<TrainingJob> jobs(2);
  for (TrainingJob& job : jobs) job.status.emplace().id = "a";
  jobs[0].spec.params["x"] = one;
  if (!other.is(Value::Kind::Null)) jobs[1].spec.params["x"] = other;
  return comparison_of(jobs);
}

TEST(Comparison, TellsValuesApartAndNotSpellings) {
  const struct {
    const char* name;
    Value one, other;
    bool differs;
  } cases[] = {
      {"one fraction in two spellings", Value::plain("1.0e-3"), Value::plain("0.001"), false},
      {"seeds that round to one double", Value::plain("9007199254740992"),
       Value::plain("9007199254740993"), true},
      {"a number and a text", 1, "1", true},
      {"one is missing", 1, {}, true}};
  for (const auto& c : cases) {
    const Value differences = comparison_of_params(c.one, c.other).get("differences");
    EXPECT_EQ(differences.find("params.x") != nullptr, c.differs) << c.name;
  }
}

TEST(Comparison, ShowsLongValuesWhereTheyPart) {
  const std::string start(200, 'x');
  const std::string text = comparison_table(comparison_of_params(start + "left", start + "right"));
  EXPECT_TRUE(contains(text, "xleft") && contains(text, "xright")) << text;
  EXPECT_LT(text.size(), 2 * start.size());
}

}  // namespace
}  // namespace muster
