#include "backends/staging/config_values.h"

#include "common/doc/yaml.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

// A job file cannot carry these as numbers, since it is stored as JSON.
std::optional<std::string> not_finite(const std::string& text, bool as_json) {
  const std::string word = lowercase(text);
  if (word == ".inf" || word == "+.inf") return as_json ? "Infinity" : ".inf";
  if (word == "-.inf") return as_json ? "-Infinity" : "-.inf";
  if (word == ".nan") return as_json ? "NaN" : ".nan";
  return std::nullopt;
}

void resolve(Value& value, const JobSpec& spec, const Substitutions& values) {
  for (auto& item : value.items) resolve(item, spec, values);
  for (auto& member : value.members) resolve(member.value, spec, values);
  if (!value.is(Value::Kind::Text)) return;
  const Strings names = references_in(value.text);
  const bool is_whole = names.size() == 1 && value.text == "${" + names[0] + "}";
  if (is_whole && names[0].starts_with("params.")) {
    value = spec.params.at(names[0].substr(names[0].find('.') + 1));
  } else if (is_whole && (names[0] == "job.nodes" || names[0] == "job.ranksPerNode")) {
    value = Value::plain(values.at(names[0]));
  } else {
    value.text = substitute(value.text, values);
  }
}

}  // namespace

std::map<std::string, Value> settings_of(const JobSpec& spec, const Substitutions& values) {
  auto settings = spec.config_file.value().set;
  for (auto& [key, value] : settings) resolve(value, spec, values);
  return settings;
}

std::string written_value(const Value& value, bool as_json) {
  Strings entries;
  for (const auto& item : value.items) entries.push_back(written_value(item, as_json));
  for (const auto& member : value.members)
    entries.push_back(write_flow_yaml(member.key) + ": " + written_value(member.value, as_json));
  if (value.is(Value::Kind::List)) return "[" + join(entries, ", ") + "]";
  if (value.is(Value::Kind::Map)) return "{" + join(entries, ", ") + "}";
  if (value.is(Value::Kind::Number)) return readable_as_number(write_flow_yaml(value));
  return not_finite(value.text, as_json).value_or(write_flow_yaml(value));
}

}  // namespace muster
