#include "backends/ssh/ssh_link.h"

#include <algorithm>

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "backends/backend.h"
#include "common/crypto.h"
#include "common/os/spawn.h"
#include "common/sequences.h"

namespace muster {
namespace {

constexpr Duration kTimeToGreet = 60s;
// Making a large copy takes long. A dead connection is found sooner, by ssh itself.
constexpr Duration kTimeToAnswer = 10min;

// On one line, with no quote, backslash or `!`, so that any login shell passes it on unchanged.
// What varies comes on standard input.
constexpr const char* kBootstrap =
    R"(sh -c 'mask=$(umask); umask 077; read -r name size; IFS= read -r dir; cd; )"
    R"(agent="$dir/agents/$name"; echo; )"
    R"(if [ -x "$agent" ]; then true; else echo muster-lacks-agent $(uname -sm); )"
    R"(mkdir -p "$dir/agents" && head -c $size >"$agent.$$" && [ $(wc -c <"$agent.$$") = $size ] )"
    R"(&& chmod 700 "$agent.$$" && mv "$agent.$$" "$agent" || { rm -f "$agent.$$"; exit 1; }; fi; )"
    R"(echo muster-runs-agent; umask $mask; exec "$agent" remote "$dir"')";

Strings command_for(const SshSpec& spec, const std::string& script = kBootstrap) {
  Strings command{"ssh"};
  // ssh takes the first value of an option, so the job's own overrule ours.
  command.insert(command.end(), spec.options.begin(), spec.options.end());
  for (const char* option :
       {"BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=5", "ServerAliveCountMax=3",
        "RequestTTY=no", "RemoteCommand=none", "ClearAllForwardings=yes", "ForwardX11=no"})
    command.insert(command.end(), {"-o", option});
  command.insert(command.end(), {"--", spec.host, script});
  return command;
}

// As the bootstrap reads it, which starts in the home folder.
std::string folder_of(const SshSpec& spec) {
  if (spec.dir.empty()) return "./.local/state/muster/remote";
  if (spec.dir.starts_with('/')) return spec.dir;
  return "./" + (spec.dir == "~" ? "" : spec.dir.substr(spec.dir.starts_with("~/") ? 2 : 0));
}

const std::string& agent_bytes() {
  static const std::string agent = read_file(agent_program()).value_or("");
  return agent;
}

const std::string& name_of_agent() {
  static const std::string name = "muster-agent-" + sha256(agent_bytes()).substr(0, 16);
  return name;
}

void check_system(const std::string& host, const std::string& system) {
  utsname own{};
  uname(&own);
  const std::string ours = formatted("{} {}", own.sysname, own.machine);
  if (system == ours) return;
  throw Error(ErrorKind::Usage,
              formatted("{} is {}, and this muster-agent is for {}", host, printable(system), ours),
              "build muster there, and run the job there with the `local` backend");
}

std::string last_words(const std::string& said) {
  Strings lines;
  for (const auto& line : split(said, '\n')) {
    if (!trim(line).empty()) lines.push_back(printable(trim(line)));
  }
  keep_last(lines, 2);
  return shorten(join(lines, " "), 300);
}

// Why a session with `host` did not begin, from what ssh and the host's shell printed.
Error explain_ssh_failure(const std::string& host, const std::string& said) {
  const auto says = [&](const Strings& signs) {
    return std::ranges::any_of(signs, [&](const auto& sign) { return contains(said, sign); });
  };
  const std::string words = last_words(said);
  if (says({"Permission denied (", "Too many authentication failures"})) {
    return {ErrorKind::Usage, formatted("{} refused your key: {}", host, words),
            formatted("muster cannot type a password; install a key with `ssh-copy-id {}`, or load "
                      "yours with `ssh-add`",
                      host)};
  }
  if (says({"Host key verification failed"})) {
    return {ErrorKind::Usage,
            formatted("the host key of {} {}", host,
                      says({"HAS CHANGED"}) ? "has changed" : "is not known"),
            formatted("run `ssh {}` once, and check the key that it shows", host)};
  }
  if (said.empty() || says({"ssh: connect to host", "Could not resolve", "Connection closed",
                            "Connection reset", "Connection timed out", "kex_exchange",
                            "Broken pipe", "not responding", "closed by remote host"})) {
    return {ErrorKind::Unavailable, formatted("{} cannot be reached: {}", host, words),
            "check `ssh.host`, your network or VPN, and that its sshd runs"};
  }
  return {ErrorKind::Usage, formatted("muster could not start its agent on {}: {}", host, words),
          formatted("check that `ssh {} true` works, and that programs may be written and run in "
                    "`ssh.dir` there",
                    host)};
}

}  // namespace

Strings remote_agent_command(const SshSpec& spec, const Strings& arguments) {
  const std::string program = formatted("{}/agents/{}", folder_of(spec), name_of_agent());
  return command_for(spec,
                     formatted("cd; exec {} {}", shell_quote(program), shell_join(arguments)));
}

SshLink::SshLink(const SshSpec& spec)
    : host_(spec.host), errors_(memfd_create("ssh", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_error("create a socket");
  socket_ = Fd(ends[0]);
  reader_.emplace(ends[0]);
  try {
    const Fd theirs(ends[1]);
    pid_ = spawn({.command = command_for(spec),
                  .environment = current_environment(),
                  .input = theirs.get(),
                  .output = theirs.get(),
                  .errors = errors_.get()});
  } catch (const Error& error) {
    throw Error(ErrorKind::Usage, error.what(), "install OpenSSH's client");
  }
  try {
    greet(spec);
  } catch (const Error& error) {
    const std::string said = hang_up();
    if (error.kind() != ErrorKind::Unavailable) throw;
    throw explain_ssh_failure(host_, trim(said).empty() ? "" : said);
  }
}

void SshLink::greet(const SshSpec& spec) {
  const std::string &agent = agent_bytes(), &name = name_of_agent();
  if (agent.empty()) throw Error(ErrorKind::System, agent_program() + " is missing");
  send(formatted("{} {}\n{}\n", name, agent.size(), folder_of(spec)));
  // The user's shell may print things first.
  for (std::string line; line != "muster-runs-agent"; line = reader_->line(kTimeToGreet)) {
    if (!line.starts_with("muster-lacks-agent ")) continue;
    check_system(host_, line.substr(line.find(' ') + 1));
    send(agent);
  }
  send(framed(RemoteRequest{}));
  hello_ = from_json<RemoteReply>(reader_->line(kTimeToAnswer));
}

SshLink::~SshLink() { hang_up(); }

std::string SshLink::hang_up() {
  if (pid_ > 0) {
    shutdown(socket_.get(), SHUT_RDWR);
    // Anything but 0 means that it has gone, and its number may be another's.
    for (int tries = 0; waitpid(pid_, nullptr, WNOHANG) == 0; ++tries) {
      if (tries == 50) kill(-pid_, SIGKILL);
      sleep_for(4ms);
    }
    pid_ = 0;
  }
  std::string said;
  lseek(errors_.get(), 0, SEEK_SET);
  read_some(errors_.get(), said);
  return said;
}

void SshLink::lose(const Error& cause) {
  const std::string words = last_words(hang_up());
  throw Error(ErrorKind::Unavailable, formatted("the connection to {} was lost: {}", host_,
                                                words.empty() ? cause.what() : words));
}

void SshLink::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) throw Error(ErrorKind::Unavailable, "ssh has ended");
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

void SshLink::tell(const RemoteRequest& request, std::string_view bytes) {
  try {
    send(framed(request, bytes));
  } catch (const Error& error) {
    lose(error);
  }
}

RemoteReply SshLink::ask(const RemoteRequest& request, std::string_view bytes,
                         std::string* answer) {
  tell(request, bytes);
  RemoteReply reply;
  try {
    reply = from_json<RemoteReply>(reader_->line(kTimeToAnswer));
    std::string received = reader_->bytes(reply.bytes, kTimeToAnswer);
    if (answer != nullptr) *answer = std::move(received);
  } catch (const Error& error) {
    lose(error);
  }
  if (reply.error.empty()) return reply;
  throw Error(ErrorKind::System, formatted("on {}, {}", host_, printable(reply.error)),
              printable(reply.fix));
}

}  // namespace muster
