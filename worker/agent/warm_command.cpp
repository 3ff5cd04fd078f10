#include "worker/agent/warm_command.h"

#include "common/os/files.h"

namespace muster {
namespace {

constexpr std::string_view kPython = "python";
constexpr std::string_view kHarmlessFlags = "bBdOPqRsuv";

bool is_python(const std::string& program) {
  const std::string name = fs::path(program).filename();
  return name.starts_with(kPython) &&
         name.find_first_not_of("0123456789.t", kPython.size()) == std::string::npos;
}

std::string doubt_about_options(const Strings& command) {
  for (std::size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (!word.starts_with('-')) return {};
    const auto other = word.find_first_not_of(kHarmlessFlags, 1);
    if (other == std::string::npos && word != "-") continue;
    const std::string rest = other == std::string::npos ? word : word.substr(other);
    if ((rest == "m" || rest == "c") && i + 1 < command.size()) return {};
    if (!rest.starts_with('X') && !rest.starts_with('W'))
      return formatted("Python is run with `{}`", word);
    if (rest.size() == 1) ++i;
  }
  return "Python is given no script";
}

}  // namespace

std::string why_no_standby(const JobSpec& spec, const Strings& command) {
  if (spec.runtime) return "`runtime` has no imports to do early";
  if (spec.command.empty()) return "the job has `shell`, and not a `command` that starts Python";
  if (spec.launch == LaunchMode::Node) return "under `launch: node` the command starts the ranks";
  if (!is_python(command.front()))
    return formatted("the command starts `{}`, and not Python", command.front());
  if (spec.probe == false) return "a standby needs the probe, which is off";
  return doubt_about_options(command);
}

}  // namespace muster
