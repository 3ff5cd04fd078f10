#include "cli/output/comparison.h"

#include <algorithm>

#include "common/doc/codec.h"
#include "jobspec/api/sweep.h"

namespace muster {
namespace {

constexpr std::size_t kWidestCell = 60;

using Leaves = std::map<std::string, Value>;  // by path

void add_leaves(const Value& value, const std::string& path, Leaves& leaves) {
  if (!value.is(Value::Kind::Map) && !value.is(Value::Kind::Null)) leaves[path] = value;
  for (const Member& member : value.members)
    add_leaves(member.value, path.empty() ? member.key : path + "." + member.key, leaves);
}

Leaves settings_to_compare(const TrainingJob& job) {
  Value all = encode(job.spec);
  for (const auto& [name, value] : job.metadata.labels) {
    if (!name.starts_with("muster.dev/")) all["labels"][name] = value;
  }
  if (const auto commit = lookup(job.metadata.annotations, kGitCommit))
    all["git"]["commit"] = *commit;
  if (const auto changed = lookup(job.metadata.annotations, kGitChanged))
    all["git"]["changed"] = changed == "true";
  for (const auto& [name, version] : job.status->versions) all["versions"][name] = version;
  Leaves leaves;
  add_leaves(all, "", leaves);
  return leaves;
}

// 1e-3 is 0.001, but 1 is not 1.0, and two long seeds may round to one double.
bool is_same_setting(const Value& one, const Value& other) {
  const auto is_fraction = [](const Value& it) {
    return it.is(Value::Kind::Number) && it.text.find_first_of(".eE") != std::string::npos &&
           parse_number(it.text);
  };
  if (is_fraction(one) && is_fraction(other))
    return parse_number(one.text) == parse_number(other.text);
  return write_json(one) == write_json(other);
}

// For each path that any of them has, the value of each.
std::map<std::string, std::vector<Value>> side_by_side(const std::vector<Leaves>& all) {
  std::map<std::string, std::vector<Value>> rows;
  for (std::size_t index = 0; index < all.size(); ++index) {
    for (const auto& [path, value] : all[index])
      rows.try_emplace(path, all.size()).first->second[index] = value;
  }
  return rows;
}

Value outcome_to_compare(const JobStatus& status) {
  Value outcome = Value::map({{"id", status.id}, {"phase", name_of(status.phase)}});
  if (status.verdict) outcome["reason"] = name_of(status.verdict->reason);
  if (status.step) outcome["step"] = *status.step;
  outcome["metrics"] = encode(status.metrics);
  if (!status.not_finite.empty()) outcome["notFinite"] = Value::list_of(status.not_finite);
  return outcome;
}

Strings comparison_row(const std::string& title, const std::vector<Value>& values) {
  Strings row{printable(title)};
  for (const Value& value : values) {
    row.push_back(value.is(Value::Kind::Null)
                      ? "-"
                      : printable(value.is_scalar() ? value.text : write_json(value)));
  }
  // Long values are shown from just before they part.
  std::size_t shared = row[1].size(), longest = 0;
  for (std::size_t i = 1; i < row.size(); ++i) {
    const auto parting = std::ranges::mismatch(row[1], row[i]).in1 - row[1].begin();
    shared = std::min(shared, static_cast<std::size_t>(parting));
    longest = std::max(longest, row[i].size());
  }
  std::size_t start = longest > kWidestCell && shared > kWidestCell / 2 ? shared - 20 : 0;
  while (start > 0 && utf8_length(std::string_view(row[1]).substr(start)) == 0) --start;
  for (std::size_t i = 1; i < row.size(); ++i)
    row[i] = shorten((start > 0 ? "..." : "") + row[i].substr(start), kWidestCell);
  return row;
}

}  // namespace

Value comparison_of(const std::vector<TrainingJob>& jobs) {
  Value outcomes = Value::list(), differences = Value::map();
  std::vector<Leaves> settings;
  for (const TrainingJob& job : jobs) {
    outcomes.items.push_back(outcome_to_compare(*job.status));
    settings.push_back(settings_to_compare(job));
  }
  for (const auto& row : side_by_side(settings)) {
    const auto is_as_first = [&](const Value& it) { return is_same_setting(it, row.second[0]); };
    if (!std::ranges::all_of(row.second, is_as_first))
      differences[row.first] = Value::list(row.second);
  }
  return Value::map({{"jobs", outcomes}, {"differences", differences}});
}

std::string comparison_table(const Value& comparison) {
  std::vector<Leaves> outcomes, metrics;
  for (const Value& job : comparison.get("jobs").items) {
    add_leaves(job, "", outcomes.emplace_back());
    add_leaves(job.get("metrics"), "", metrics.emplace_back());
    for (const Value& name : job.get("notFinite").items) metrics.back()[name.text] = "not finite";
  }
  const auto facts = side_by_side(outcomes);
  std::vector<Strings> rows{{"ID"}};
  for (const Value& id : facts.at("id")) rows[0].push_back(printable(id.text));
  for (const char* name : {"phase", "reason", "step"}) {
    if (facts.contains(name)) rows.push_back(comparison_row(name, facts.at(name)));
  }
  for (const auto& [name, values] : side_by_side(metrics))
    rows.push_back(comparison_row(name, values));
  const auto& differences = comparison.get("differences").members;
  if (differences.empty()) return table(rows) + "\nTheir settings are the same.\n";
  rows.emplace_back(rows[0].size());
  for (const Member& it : differences) rows.push_back(comparison_row(it.key, it.value.items));
  return table(rows);
}

}  // namespace muster
