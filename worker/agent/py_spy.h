// Reads the stacks of another Python process, with py-spy.
#pragma once

#include <sys/types.h>

#include <functional>

#include "common/os/files.h"
#include "worker/protocol/process_snapshot.h"

namespace muster {

struct PythonThread {
  std::string name;
  bool is_main = false;
  bool holds_gil = false;
  std::vector<Frame> frames = {};  // innermost first
  Strings native = {};             // under the innermost of those, outermost first
};

struct StackReading {
  std::vector<PythonThread> threads = {};  // the main one first; none if it failed
  std::string failure = {};                // why, and what would mend it
  bool is_lasting = false;                 // another try would fail too
};

// Native frames cannot be read without pausing the process. Python's are read while it runs.
enum class StackDepth { Python, Native };

// On PATH, beside this program, or beside the Python of `target` if that is our own user's.
std::optional<fs::path> find_py_spy(pid_t target);

// It may block on storage. It works although another thread reaps all children.
StackReading read_stacks(pid_t pid, StackDepth depth, Duration patience,
                         const std::function<void(pid_t)>& on_start = {});

// From `py-spy dump --json`. None if it is anything else.
std::vector<PythonThread> parse_py_spy(std::string_view output, pid_t pid);

// What would let us read a process that the kernel keeps us from.
std::string why_ptrace_is_refused(bool is_own_process, std::string_view yama_scope);

// The threads but the first that are in the user's code or hold the GIL.
std::vector<Stack> other_threads_of(const StackReading& reading);

}  // namespace muster
