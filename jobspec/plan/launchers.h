// Commands that start their own ranks: torchrun, `accelerate launch` and deepspeed.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "jobspec/api/spec.h"

namespace muster {

// The words of each command in a shell script, unquoted and not expanded.
std::vector<Strings> commands_in(std::string_view script);

struct LauncherCall {
  enum class Program { Torchrun, Accelerate, Deepspeed };
  Program program = Program::Torchrun;
  Strings arguments;

  // The value of one of the launcher's own flags, in either spelling; empty for a switch. `name`
  // has dashes.
  [[nodiscard]] std::optional<std::string> flag(std::string_view name) const;
  // How many of `arguments` come before the script.
  [[nodiscard]] std::size_t own_arguments() const;
  // How many it is told to start, as that is written.
  [[nodiscard]] std::optional<std::string> processes() const;
  // Nothing if the flags do not give a number.
  [[nodiscard]] std::optional<int> ranks_per_node(int nodes) const;
};

// It looks behind `env`, `exec`, `uv run` and the like, and into `bash -c`.
std::optional<LauncherCall> find_launcher(const Strings& command);
std::optional<LauncherCall> find_launcher(const JobSpec& spec);

// GPUs, CPUs or memory. With a launcher, that may have been meant for the whole command.
bool asks_for_each_rank(const JobSpec& spec);

// Gives `launch: node` to a launcher, unless `written`, the spec as it was given, decides that, or
// the job relies on being started once for each rank.
void default_to_launcher(JobSpec& spec, const Value& written);

}  // namespace muster
