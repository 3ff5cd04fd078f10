#include "common/os/process.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>
#include <set>
#include <span>

#include "common/error.h"
#include "common/os/fd.h"
#include "common/os/files.h"
#include "common/os/pauses.h"

namespace muster {
namespace {

constexpr std::size_t kMostCaptured = 16 << 20;
constexpr Duration kLongestTurn = 1s;

// Children by parent. A process's name may hold anything, so fields count from its last ")".
std::multimap<pid_t, ProcessInfo> process_tree() {
  std::multimap<pid_t, ProcessInfo> tree;
  for (const pid_t pid : numbered_entries("/proc")) {
    const std::string stat = read_proc(pid, "stat");
    const auto name_start = stat.find('('), name_end = stat.rfind(") ");
    if (name_end == std::string::npos) continue;
    const Strings fields = split(stat.substr(name_end + 2), ' ');
    constexpr std::size_t kState = 0, kParent = 1, kGroup = 2, kThreads = 17;
    if (fields.size() <= kThreads) continue;
    // A process whose main thread alone has ended shows as a zombie, and still runs.
    const char state = fields[kState] == "Z" && fields[kThreads] != "1" ? 'S' : fields[kState][0];
    const auto parent = static_cast<pid_t>(parse_integer(fields[kParent]).value_or(0));
    const auto group = static_cast<pid_t>(parse_integer(fields[kGroup]).value_or(0));
    const std::string name = stat.substr(name_start + 1, name_end - name_start - 1);
    tree.emplace(parent, ProcessInfo{pid, state, name, parent, group});
  }
  return tree;
}

std::vector<ProcessInfo> living_descendants(const std::vector<pid_t>& except = {}) {
  auto tree = process_tree();
  std::vector<ProcessInfo> found;
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto child = tree.extract(parent)) {
      if (std::find(except.begin(), except.end(), child.mapped().pid) != except.end()) continue;
      parents.push_back(child.mapped().pid);
      if (child.mapped().state != 'Z') found.push_back(child.mapped());
    }
  }
  return found;
}

}  // namespace

std::string read_proc(pid_t pid, std::string_view file, std::size_t limit) {
  try {
    return read_file(formatted("/proc/{}/{}", pid, file), limit).value_or("");
  } catch (const Error&) {
    return {};  // hidden from us, so not ours
  }
}

ExitStatus ExitStatus::from_wait_status(int status) {
  if (WIFSIGNALED(status)) return {.code = 0, .signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status), .signal = 0};
}

std::string ExitStatus::describe(bool is_plural) const {
  if (signal != 0) return (is_plural ? "were killed by " : "was killed by ") + signal_name(signal);
  return formatted("exited with code {}", code);
}

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return name != nullptr ? formatted("SIG{}", name) : formatted("signal {}", number);
}

ExitStatus wait_for(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) throw system_error("wait for a child process");
  }
  return ExitStatus::from_wait_status(status);
}

Captured capture(Spawn request, Duration timeout) {
  Pipe output = make_pipe(), errors = make_pipe();
  request.output = output.write.get();
  request.errors = errors.write.get();
  const pid_t pid = spawn(request);
  output.write.close();
  errors.write.close();

  Captured captured;
  const auto drain = [](Fd& pipe, std::string& into) {
    ReadResult result = pipe ? ReadResult::Data : ReadResult::Closed;
    while (result == ReadResult::Data && into.size() < kMostCaptured) {
      result = read_some(pipe.get(), into);
    }
    if (result != ReadResult::Empty) pipe.close();
  };
  const Pacer pacer(50ms);
  // The end is the exit, not the closing of the pipes: a daemon that it started may hold those.
  for (Countdown time(timeout, kLongestTurn); !time.is_over();) {
    int status = 0;
    const pid_t ended = waitpid(pid, &status, WNOHANG);
    if (ended < 0) throw system_error("learn how " + request.command[0] + " ended");
    drain(output.read, captured.output);
    drain(errors.read, captured.errors);
    if (ended != 0) {
      captured.status = ExitStatus::from_wait_status(status);
      return captured;
    }
    Poller poller;
    poller.watch(output.read.get(), [] {});
    poller.watch(errors.read.get(), [] {});
    poller.wait_until(now() + pacer.pause());
  }
  kill(-pid, SIGKILL);
  for (int tries = 0; tries < 100 && waitpid(pid, nullptr, WNOHANG) == 0; ++tries) sleep_for(10ms);
  throw Error(ErrorKind::Unavailable, formatted("{} did not answer within {}", request.command[0],
                                                format_duration(timeout)));
}

void adopt_orphans() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw system_error("become a subreaper");
}

bool reap_children(const OnExit& on_exit) {
  for (;;) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, WNOHANG);
    if (pid <= 0) return pid == 0;
    if (on_exit) on_exit(pid, ExitStatus::from_wait_status(status));
  }
}

std::vector<ProcessInfo> descendants(const std::vector<pid_t>& except) {
  auto found = living_descendants(except);
  for (auto& process : found) {
    const std::string line = replace_all(read_proc(process.pid, "cmdline"), {"\0", 1}, " ");
    if (!trim(line).empty()) process.command = shorten(printable(trim(line)), 200);
  }
  return found;
}

std::vector<ProcessInfo> kill_descendants(Duration patience, const OnExit& on_exit,
                                          const Deputies& deputies) {
  const Pacer pacer(100ms);
  std::set<pid_t> killed;
  for (Countdown time(patience, kLongestTurn); reap_children(on_exit); sleep_for(pacer.pause())) {
    const bool is_over = time.is_over();
    std::vector<pid_t> last, first;
    for (const auto& process : living_descendants())
      (contains(deputies.names, process.command) ? last : first).push_back(process.pid);
    for (const pid_t pid : last) kill(pid, deputies.signal);
    // One that has been sent SIGKILL starts no more, however long it takes to die.
    bool has_found_more = false;
    for (const pid_t pid : first) {
      kill(pid, SIGKILL);
      has_found_more |= killed.insert(pid).second;
    }
    if (has_found_more && !is_over) continue;
    for (const pid_t pid : last) kill(pid, SIGKILL);
    if (is_over) return descendants();
  }
  return {};
}

void preload_own_program() {
  const auto preload = [](dl_phdr_info* program, std::size_t /*size*/, void* /*data*/) {
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    for (const auto& part : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (part.p_type != PT_LOAD) continue;
      const std::uintptr_t start = program->dlpi_addr + part.p_vaddr;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      madvise(reinterpret_cast<void*>(start - start % page), part.p_filesz + start % page,
              MADV_WILLNEED);
    }
    return 1;
  };
  dl_iterate_phdr(preload, nullptr);
}

std::string own_program_path() {
  std::string path = fs::read_symlink("/proc/self/exe");
  // After an upgrade, the program to start is the new one in the same place.
  constexpr std::string_view kReplaced = " (deleted)";
  if (path.ends_with(kReplaced)) path.resize(path.size() - kReplaced.size());
  return path;
}

}  // namespace muster
