#include "jobspec/validate/spec_checks.h"

namespace muster {
namespace {

// The kernel refuses to start a program with a longer argument or variable.
constexpr std::size_t kLongestWord = 120 << 10;

}  // namespace

void Checks::refuse(const std::string& field, std::string what, std::string fix, Strings rests_on) {
  problems_.push_back({.field = "spec." + field,
                       .what = std::move(what),
                       .fix = std::move(fix),
                       .rests_on = std::move(rests_on)});
}

bool SpecChecks::check_size_of(const std::string& field, std::size_t bytes) {
  if (bytes <= kLongestWord) return true;
  refuse(field, "this is over 120 KiB, more than Linux passes to a program",
         "keep it in a file, and pass the path");
  return false;
}

bool SpecChecks::check_text(const std::string& field, const std::string& text) {
  std::size_t size = text.size();
  for (const auto& name : references_in(text)) {
    const auto found = samples_.find(name);
    // An oversized value is reported once, under `params`.
    if (found != samples_.end() && found->second.size() > kLongestWord) return false;
    if (found != samples_.end()) size = size + found->second.size() - (name.size() + 3);
  }
  return check_references(field, text) && check_size_of(field, size);
}

bool SpecChecks::check_references(const std::string& field, const std::string& text) {
  const std::size_t before = problems_.size();
  for (const auto& name : references_in(text)) {
    if (name.starts_with("params.") && !samples_.contains(name)) {
      refuse_param(field, name.substr(name.find('.') + 1));
    } else if (name == "job.configFile" && !spec_.config_file) {
      refuse(field, "`${job.configFile}` has no value", "add `configFile: {path: config.yaml}`");
    } else if (name.starts_with("rank.") && samples_.contains(name) &&
               spec_.launch == LaunchMode::Node) {
      refuse(field, formatted("`${{{}}}` has no value under `launch: node`", name),
             "read RANK in the script, or use NODE_RANK");
    }
    if (problems_.size() > before) return false;
  }
  return true;
}

void SpecChecks::refuse_param(const std::string& field, const std::string& name) {
  Strings known;
  for (const auto& [key, value] : spec_.params) known.push_back(key);
  const auto meant = closest(name, known);
  refuse(field, formatted("`params` has no `{}`", name),
         meant
             ? formatted("did you mean `${{params.{}}}`?", *meant)
             : formatted("add it to `params`, or write `$${{params.{}}}` if it is the script's own",
                         name),
         {"spec.params", "spec.space"});
}

}  // namespace muster
