#pragma once

#include "backends/ssh/remote_protocol.h"
#include "backends/ssh/spec.h"

namespace muster {

// One run of the system's `ssh`, with `muster-agent remote` at its other end. It puts the agent
// there if the host lacks it, and ends with this process at the latest.
class SshLink {
 public:
  // Throws ErrorKind::Unavailable if the host cannot be reached, and ErrorKind::Usage if it refuses
  // us.
  explicit SshLink(const SshSpec& spec);
  SshLink(const SshLink&) = delete;
  ~SshLink();

  [[nodiscard]] const std::string& jobs_dir() const { return hello_.jobs_dir; }
  [[nodiscard]] const std::string& home() const { return hello_.home; }
  // If not, every call throws ErrorKind::Unavailable.
  [[nodiscard]] bool is_open() const { return pid_ > 0; }

  // For a request that has no reply.
  void tell(const RemoteRequest& request, std::string_view bytes);
  // Throws ErrorKind::System if the host could not do it.
  RemoteReply ask(const RemoteRequest& request, std::string_view bytes = {},
                  std::string* answer = nullptr);

 private:
  void greet(const SshSpec& spec);
  void send(std::string_view bytes);
  // Returns what ssh has said.
  std::string hang_up();
  [[noreturn]] void lose(const Error& cause);

  std::string host_;
  Fd socket_, errors_;
  std::optional<MessageReader> reader_;
  pid_t pid_ = 0;
  RemoteReply hello_;
};

// Runs the agent that a link has put on the host.
Strings remote_agent_command(const SshSpec& spec, const Strings& arguments);

}  // namespace muster
