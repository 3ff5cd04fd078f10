#pragma once

#include <optional>
#include <string>

#include "common/os/process.h"
#include "jobspec/plan/rank_environment.h"
#include "worker/agent/output_capture.h"

namespace muster {

// "bash", or "sh" where the PATH of `environment` has none.
std::string choose_shell(const Environment& environment);

// Also true of a daemon that detached itself only after `setup` had ended.
bool was_started_by_setup(pid_t pid);

// A running `setup` script.
class Setup {
 public:
  // `variables` is the spec's `env`.
  Setup(const JobSpec& spec, Environment inherited, Environment variables, const OutputPlace& log);

  [[nodiscard]] pid_t pid() const { return pid_; }
  void watch(Poller& poller);
  // Call when it has exited. Gives `facts` the environment that it left, or says why it failed.
  std::optional<Verdict> finish(ExitStatus exit, const std::string& host, NodeFacts& facts);

 private:
  void read_environment();

  Environment variables_;
  Redactor redactor_;
  OutputCapture output_;
  Fd environment_pipe_;
  std::string environment_text_;
  pid_t pid_ = 0;
};

}  // namespace muster
