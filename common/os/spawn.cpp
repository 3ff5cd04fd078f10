#include "common/os/spawn.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <boost/process/child.hpp>
#include <boost/process/cmd.hpp>
#include <boost/process/error.hpp>
#include <boost/process/extend.hpp>
#include <csignal>

#include "common/error.h"
#include "common/os/files.h"

namespace muster {
namespace {

std::optional<rlimit> original_file_limit;

std::vector<char*> pointers_to(Strings& words) {
  std::vector<char*> pointers;
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string find_program(const Spawn& request) {
  const std::string& name = request.command.at(0);
  const fs::path base = request.directory;
  if (contains(name, "/")) {
    if (path_exists(base / name)) return name;
    throw Error(ErrorKind::NotFound, formatted("{} does not exist", (base / name).string()),
                "correct the path; a relative one starts at the working directory");
  }
  const auto path = lookup(request.environment, "PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  for (const auto& folder : split(path, ':')) {
    const fs::path program = fs::path(folder.empty() ? "." : folder) / name;
    if (access((base / program).c_str(), X_OK) == 0 && !is_folder(base / program)) return program;
  }
  throw NotInPath(ErrorKind::NotFound, formatted("`{}` was not found in PATH", name),
                  path_exists(base / name)
                      ? formatted("write ./{}, or put its interpreter before it", name)
                      : formatted("install it, give its full path, or add its folder to PATH ({})",
                                  shorten(path, 300)));
}

std::string fix_for(const std::error_code& error) {
  if (error == std::errc::permission_denied) {
    return "make it executable (chmod +x), or put its interpreter before it";
  }
  if (error == std::errc::executable_format_error) {
    return "give it a #! line, or put its interpreter before it";
  }
  if (error == std::errc::no_such_file_or_directory) {
    return "its #! line names an interpreter that is missing, or ends in a Windows line break";
  }
  return {};
}

void close_others_on_exec() {
  constexpr long kCloseRange = 436;  // the same on every architecture; from Linux 5.11
  constexpr unsigned kOnExec = 1U << 2;
  if (syscall(kCloseRange, 3U, ~0U, kOnExec) == 0) return;
  const long most = std::min(sysconf(_SC_OPEN_MAX), 65536L);
  for (int fd = 3; fd < most; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);
}

// Runs between fork and exec, so it may not allocate.
bool prepare_child(const Spawn& request, pid_t parent) {
  setsid();
  if (request.signal_when_orphaned != 0) {
    prctl(PR_SET_PDEATHSIG, request.signal_when_orphaned);
    if (getppid() != parent) _exit(127);
  }
  // Copied first, because one stream's source may be another's target.
  std::array streams{request.input, request.output, request.errors};
  for (int& fd : streams) fd = fd < 0 ? open("/dev/null", O_RDWR) : fcntl(fd, F_DUPFD, 3);
  for (int target = 0; target < 3; ++target) {
    if (dup2(streams[target], target) < 0) return false;
  }
  if (!request.cpus.empty()) {
    cpu_set_t cpus{};
    for (const int cpu : request.cpus) CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) return false;
  }
  close_others_on_exec();
  for (const int fd : request.inherit) fcntl(fd, F_SETFD, 0);
  if (original_file_limit) setrlimit(RLIMIT_NOFILE, &*original_file_limit);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  return request.directory.empty() || chdir(request.directory.c_str()) == 0;
}

}  // namespace

pid_t spawn(const Spawn& request) {
  namespace bp = boost::process;
  if (!request.directory.empty() &&
      (!is_folder(request.directory) || access(request.directory.c_str(), X_OK) != 0)) {
    throw Error(ErrorKind::NotFound,
                formatted("the folder {} cannot be entered", request.directory),
                "create it, or choose a working directory that exists on every node");
  }
  const std::string program = find_program(request);
  Strings arguments = request.command, variables;
  for (const auto& [name, value] : request.environment) {
    variables.push_back(formatted("{}={}", name, value));
  }
  auto argv = pointers_to(arguments), envp = pointers_to(variables);
  const pid_t parent = getpid();
  pid_t failed = -1;
  // If Boost threw the error instead, it would skip on_error, and the child would stay a zombie.
  std::error_code error;
  // Set on the executor directly: Boost's own properties would requote and split them.
  const auto describe = [&](auto& executor) {
    executor.exe = program.c_str();
    executor.cmd_line = argv.data();
    executor.env = envp.data();
  };
  const auto prepare = [&](auto& executor) {
    if (prepare_child(request, parent)) return;
    executor.set_error(std::error_code(errno, std::system_category()), "setup");
    _exit(127);
  };
  const auto note_failure = [&](auto& executor, const std::error_code&) { failed = executor.pid; };
  bp::child child(bp::extend::on_setup = describe, bp::extend::on_exec_setup = prepare,
                  bp::extend::on_error = note_failure, error);
  child.detach();
  if (!error) return child.id();
  if (failed > 0) waitpid(failed, nullptr, 0);
  throw Error(ErrorKind::System, formatted("cannot run {}: {}", program, error.message()),
              fix_for(error));
}

void raise_open_file_limit() {
  rlimit limit{};
  if (original_file_limit || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  original_file_limit = limit;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace muster
