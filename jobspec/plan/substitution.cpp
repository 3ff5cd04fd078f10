#include "jobspec/plan/substitution.h"

#include "common/doc/json.h"

namespace muster {
namespace {

constexpr std::size_t kLongestReference = 300;

}  // namespace

Substitutions job_substitutions(const JobSpec& spec, const std::string& id,
                                const std::string& checkpoint_dir) {
  Substitutions values{{"job.id", id},
                       {"job.checkpointDir", checkpoint_dir},
                       {"job.nodes", std::to_string(spec.nodes)},
                       {"job.ranksPerNode", std::to_string(spec.ranks_per_node)}};
  if (spec.config_file) values["job.configFile"] = spec.config_file->path;
  for (const auto& [name, value] : spec.params) {
    values["params." + name] = value.is(Value::Kind::Text) ? value.text : write_json(value);
  }
  return values;
}

Substitutions with_rank(Substitutions values, int global, int local) {
  values["rank.global"] = std::to_string(global);
  values["rank.local"] = std::to_string(local);
  return values;
}

Substitutions sample_substitutions(const JobSpec& spec) {
  return with_rank(job_substitutions(spec, "job", "/checkpoints"), 0, 0);
}

std::optional<std::string> reference_at(std::string_view text) {
  if (!text.starts_with("${")) return std::nullopt;
  const auto end = text.substr(0, kLongestReference).find('}');
  if (end == std::string_view::npos) return std::nullopt;
  return std::string(text.substr(2, end - 2));
}

Strings references_in(std::string_view text) {
  Strings names;
  for (auto at = text.find("${"); at != std::string_view::npos; at = text.find("${", at + 1)) {
    if (at > 0 && starts_with_escape(text.substr(at - 1))) continue;
    if (auto name = reference_at(text.substr(at))) names.push_back(std::move(*name));
  }
  return names;
}

bool is_ours(std::string_view name) {
  return name.starts_with("params.") || name.starts_with("job.") || name.starts_with("rank.");
}

bool starts_with_escape(std::string_view text) {
  return text.starts_with("$${") && is_ours(text.substr(3));
}

std::string escape_references(std::string_view text, const Substitutions& kept) {
  std::string result;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with("${") && is_ours(text.substr(2)) &&
        !kept.contains(reference_at(text).value_or("")))
      result += '$';
    result += text[0];
  }
  return result;
}

std::string substitute(std::string_view text, const Substitutions& values) {
  std::string result;
  while (!text.empty()) {
    if (starts_with_escape(text)) {
      result += "${";
      text.remove_prefix(3);
    }
    const auto name = reference_at(text);
    const auto found = name ? values.find(*name) : values.end();
    result += found != values.end() ? std::string_view(found->second) : text.substr(0, 1);
    text.remove_prefix(found != values.end() ? name->size() + 3 : 1);
  }
  return result;
}

}  // namespace muster
