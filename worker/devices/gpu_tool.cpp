#include "worker/devices/gpu_tool.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace muster {
namespace {

// A driver that is waking up takes seconds, and a wedged one never answers.
constexpr Duration kPatience = 30s;

}  // namespace

bool is_in_path(const Environment& environment, const std::string& program) {
  return std::ranges::any_of(
      split(lookup(environment, "PATH").value_or("/usr/local/bin:/usr/bin:/bin"), ':'),
      [&](const std::string& folder) {
        return access((folder + "/" + program).c_str(), X_OK) == 0;
      });
}

Captured run_gpu_tool(const Environment& environment, const Strings& command) {
  return capture({.command = command, .environment = environment, .signal_when_orphaned = SIGKILL},
                 kPatience);
}

std::string describe_failure(const std::string& tool, const Captured& answer) {
  return formatted("{} {}: {}", tool, answer.status.describe(),
                   shorten(printable(trim(answer.output + answer.errors)), 200));
}

std::string ask_gpu_tool(const Environment& environment, const Strings& command) {
  const Captured answer = run_gpu_tool(environment, command);
  if (answer.status.ok()) return answer.output;
  throw Error(ErrorKind::Unavailable, describe_failure(command.front(), answer));
}

}  // namespace muster
