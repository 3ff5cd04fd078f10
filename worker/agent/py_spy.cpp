#include "worker/agent/py_spy.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/doc/json.h"
#include "common/os/process.h"
#include "common/sequences.h"
#include "worker/agent/vitals.h"
#include "worker/diagnosis/stack_dump.h"
#include "worker/diagnosis/traceback.h"

namespace muster {
namespace {

constexpr std::size_t kMostNativeFrames = 8;
constexpr std::size_t kLongestSymbol = 120;
constexpr std::size_t kMostOtherThreads = 4;
constexpr std::size_t kLargestReading = 8 << 20;

// An address tells nothing but its library.
std::string native_frame_of(const Value& frame) {
  const std::string library = fs::path(frame.get("module").text).filename();
  const std::string& name = frame.get("name").text;
  return printable(name.starts_with("0x")
                       ? library
                       : formatted("{} ({})", shorten(name, kLongestSymbol), library));
}

PythonThread python_thread_of(const Value& given) {
  PythonThread thread{.name = printable(given.get("thread_name").text),
                      .holds_gil = given.get("owns_gil").text == "true"};
  for (const Value& frame : given.get("frames").items) {
    const std::string &file = frame.get("filename").text, &name = frame.get("name").text;
    if (frame.get("module").is(Value::Kind::Text)) {
      if (thread.frames.empty()) thread.native.push_back(native_frame_of(frame));
    } else if (!contains(file, "/muster_probe/")) {
      thread.frames.push_back(
          {.file = file,
           .line = static_cast<int>(parse_integer(frame.get("line").text).value_or(0)),
           .function = name.substr(name.rfind('.') + 1),
           .own = !is_library(file)});
    }
  }
  thread.native.erase(std::unique(thread.native.begin(), thread.native.end()), thread.native.end());
  keep_first(thread.native, kMostNativeFrames);
  std::ranges::reverse(thread.native);
  return thread;
}

// A virtual environment's Python is a link, so /proc/PID/exe would lead out of it.
Strings folders_of_python(pid_t pid) {
  const Environment environment = environment_of(pid);
  Strings folders = split(lookup(environment, "PATH").value_or(""), ':');
  const Strings command = split(read_proc(pid, "cmdline"), '\0');
  if (command.empty() || !contains(command[0], "/")) return folders;
  folders.insert(folders.begin(),
                 (fs::path(formatted("/proc/{}/cwd", pid)) / command[0]).parent_path());
  return folders;
}

// Nothing at the time-out. The end is that of its pipes, since its status may go to another thread.
std::optional<Captured> run_until_silent(Strings command, Duration patience,
                                         const std::function<void(pid_t)>& on_start) {
  Pipe output = make_pipe(), errors = make_pipe();
  const pid_t pid = spawn({.command = std::move(command),
                           .output = output.write.get(),
                           .errors = errors.write.get(),
                           .signal_when_orphaned = SIGKILL});
  if (on_start) on_start(pid);
  output.write.close();
  errors.write.close();
  Captured captured;
  const auto take = [](Fd& pipe, std::string& into) {
    if (read_some(pipe.get(), into) == ReadResult::Closed) pipe.close();
  };
  for (const Instant deadline = now() + patience; output.read || errors.read;) {
    if (now() >= deadline || captured.output.size() > kLargestReading) {
      kill(pid, SIGKILL);
      return std::nullopt;
    }
    Poller poller;
    poller.watch(output.read.get(), [&] { take(output.read, captured.output); });
    poller.watch(errors.read.get(), [&] { take(errors.read, captured.errors); });
    poller.wait_until(deadline);
  }
  waitpid(pid, nullptr, 0);
  return captured;
}

}  // namespace

std::optional<fs::path> find_py_spy(pid_t target) {
  Strings folders = split(setting("PATH").value_or(""), ':');
  folders.push_back(fs::path(own_program_path()).parent_path());
  // Under sudo, another user must not choose what root runs.
  if (is_of_our_user(target)) append(folders, folders_of_python(target));
  for (const fs::path folder : folders) {
    if (folder.is_absolute() && access((folder / "py-spy").c_str(), X_OK) == 0)
      return folder / "py-spy";
  }
  return std::nullopt;
}

std::vector<PythonThread> parse_py_spy(std::string_view output, pid_t pid) {
  Value all;
  try {
    all = parse_json(output);
  } catch (const Error&) {
    return {};
  }
  // A forked child's thread keeps its parent's number. The oldest thread is listed last.
  const auto standing = [&](const Value& it) {
    return std::pair(it.get("os_thread_id").text == std::to_string(pid),
                     it.get("thread_name").text == "MainThread");
  };
  std::ranges::reverse(all.items);
  std::ranges::stable_sort(all.items, std::greater(), standing);
  std::vector<PythonThread> threads;
  threads.reserve(all.items.size());
  for (const Value& thread : all.items) threads.push_back(python_thread_of(thread));
  if (!threads.empty()) threads.front().is_main = true;
  return threads;
}

std::string why_ptrace_is_refused(bool is_own_process, std::string_view yama_scope) {
  const std::string_view scope = trim(yama_scope);
  if (scope == "3")
    return "kernel.yama.ptrace_scope is 3, which refuses ptrace to everyone until the next boot";
  if (!is_own_process) return "it is another user's process: run muster as that user, or with sudo";
  if (scope == "1" || scope == "2") {
    return formatted(
        "ptrace is refused, since kernel.yama.ptrace_scope is {}: run `muster inspect` with sudo, "
        "or run `sudo sysctl kernel.yama.ptrace_scope=0`",
        scope);
  }
  return "ptrace is refused: run `muster inspect` with sudo, or give the container the capability "
         "SYS_PTRACE";
}

StackReading read_stacks(pid_t pid, StackDepth depth, Duration patience,
                         const std::function<void(pid_t)>& on_start) {
  const auto program = find_py_spy(pid);
  if (!program)
    return {.failure = "py-spy was not found: run `pip install py-spy`", .is_lasting = true};
  try {
    const auto said = run_until_silent({*program, "dump", "--json", "--pid", std::to_string(pid),
                                        depth == StackDepth::Native ? "--native" : "--nonblocking"},
                                       patience, on_start);
    if (!said) return {.failure = "py-spy did not answer within " + approximate(patience)};
    if (auto threads = parse_py_spy(said->output, pid); !threads.empty())
      return {std::move(threads)};
    if (contains_any(lowercase(said->errors), {"permission denied", "operation not permitted"})) {
      return {.failure = why_ptrace_is_refused(is_of_our_user(pid),
                                               read_or_empty("/proc/sys/kernel/yama/ptrace_scope")),
              .is_lasting = true};
    }
    const std::string words = printable(said->errors.substr(0, said->errors.find('\n')));
    return {.failure = words.empty() ? "py-spy found no thread that runs Python"
                                     : formatted("py-spy said \"{}\"", shorten(words, 200))};
  } catch (const Error& error) {
    return {.failure = error.what(), .is_lasting = true};
  }
}

std::vector<Stack> other_threads_of(const StackReading& reading) {
  std::vector<Stack> stacks;
  for (const PythonThread& thread : reading.threads) {
    Stack stack = stack_of(thread.frames);
    if (thread.is_main || stack.frames.empty() || !(stack.place() || thread.holds_gil)) continue;
    stack.thread = thread.name;
    stacks.insert(thread.holds_gil ? stacks.begin() : stacks.end(), std::move(stack));
  }
  keep_first(stacks, kMostOtherThreads);
  return stacks;
}

}  // namespace muster
