#include "jobspec/api/log_parts.h"

#include <algorithm>

#include "common/text/text.h"

namespace muster {

fs::path log_part(const fs::path& log, int part) {
  return part == 0 ? log : fs::path(formatted("{}.{}", log.string(), part));
}

std::map<std::string, std::vector<int>> later_log_parts(const fs::path& folder) {
  std::map<std::string, std::vector<int>> parts;
  for (const std::string& name : list_directory(folder)) {
    const std::size_t dot = name.rfind('.');
    if (dot == std::string::npos) continue;
    if (const auto number = parse_integer(name.substr(dot + 1)); number > 0 && number < INT32_MAX)
      parts[name.substr(0, dot)].push_back(static_cast<int>(*number));
  }
  for (auto& [log, numbers] : parts) std::sort(numbers.begin(), numbers.end());
  return parts;
}

}  // namespace muster
