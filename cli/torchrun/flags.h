// torchrun's command line, so that `muster run` can take the place of its first word.
#pragma once

#include <map>
#include <set>

#include "common/command_line.h"
#include "jobspec/load/job_file.h"

namespace muster {

class TorchrunFlags {
 public:
  std::vector<Option> options();
  // Puts "--" before a script, because what follows it is its own.
  void mark_script(Strings& arguments, const std::vector<Option>& all_options);
  // Nothing that follows a script is one of muster's references.
  [[nodiscard]] Strings as_typed(Strings command) const;

  // What the flags set, but for a number of ranks that depends on the machine.
  [[nodiscard]] std::vector<Override> overrides() const;
  // The rest, once it is known where the job runs. Throws for a flag that cannot be honoured, and
  // says which are not needed.
  [[nodiscard]] std::vector<Override> settle(JobSpec spec, const Strings& command) const;
  // The local ranks that are not to be shown.
  [[nodiscard]] std::set<int> hidden_ranks(const JobSpec& spec) const;

 private:
  [[nodiscard]] std::optional<std::string> typed(const std::string& flag) const;
  // Or else from its PET_* variable.
  [[nodiscard]] std::optional<std::string> given(const std::string& flag) const;
  [[nodiscard]] Strings command_for(const JobSpec& spec, Strings script) const;

  std::map<std::string, std::optional<std::string>> values_;
  std::map<std::string, bool> switches_;
  bool has_script_ = false;
};

}  // namespace muster
