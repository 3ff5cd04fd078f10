#include "backends/copies/ignore_rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

namespace muster {
namespace {

using Parts = std::span<const std::string>;

bool matches(Parts pattern, Parts path) {
  if (pattern.empty() || path.empty()) return pattern.empty() && path.empty();
  if (pattern[0] != "**") {
    return fnmatch(pattern[0].c_str(), path[0].c_str(), 0) == 0 &&
           matches(pattern.subspan(1), path.subspan(1));
  }
  return pattern.size() == 1 || matches(pattern.subspan(1), path) ||
         matches(pattern, path.subspan(1));
}

}  // namespace

IgnoreRules IgnoreRules::above(const fs::path& folder) {
  std::vector<fs::path> parents;
  fs::path top = folder;
  while (!path_exists(top / ".git")) {
    if (!top.has_relative_path()) return {};
    parents.push_back(top = top.parent_path());
  }
  IgnoreRules rules;
  rules.add(top, read_file(top / ".git/info/exclude").value_or(""));
  for (auto parent = parents.rbegin(); parent != parents.rend(); ++parent) {
    rules.add(*parent, read_file(*parent / ".gitignore").value_or(""));
    // A project in an ignored folder, as under a home that is a repository, is not that one's.
    if (rules.ignores(parent + 1 == parents.rend() ? folder : *(parent + 1), true)) return {};
  }
  return rules;
}

void IgnoreRules::add(const fs::path& folder, std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (std::string line : split(text, '\n')) {
    while (line.ends_with('\r') || (line.ends_with(' ') && !line.ends_with("\\ "))) line.pop_back();
    if (line.empty() || line[0] == '#') continue;
    Rule rule{.folder = Words(folder.begin(), folder.end()),
              .parts = {},
              .only_folders = line.ends_with('/'),
              .keeps = line[0] == '!'};
    if (rule.only_folders) line.pop_back();
    if (rule.keeps) line.erase(0, 1);
    rule.parts = split(contains(line, "/") ? line : "**/" + line, '/');
    std::erase(rule.parts, "");
    if (!line.empty()) rules_.push_back(std::move(rule));
  }
}

bool IgnoreRules::ignores(const fs::path& path, bool is_folder) const {
  const Words parts(path.begin(), path.end());
  const auto last = std::find_if(rules_.rbegin(), rules_.rend(), [&](const Rule& rule) {
    return (is_folder || !rule.only_folders) && parts.size() > rule.folder.size() &&
           std::equal(rule.folder.begin(), rule.folder.end(), parts.begin()) &&
           matches(rule.parts, Parts(parts).subspan(rule.folder.size()));
  });
  return last != rules_.rend() && !last->keeps;
}

}  // namespace muster
