#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/os/spawn.h"
#include "common/os/time.h"

namespace muster {

// How a process ended: `exit 9` and signal 9 are not the same.
struct ExitStatus {
  int code = 0;
  int signal = 0;

  static ExitStatus from_wait_status(int status);
  [[nodiscard]] bool ok() const { return code == 0 && signal == 0; }
  // "exited with code 3", "was killed by SIGKILL"
  [[nodiscard]] std::string describe(bool is_plural = false) const;
  bool operator==(const ExitStatus&) const = default;
};

std::string signal_name(int number);

ExitStatus wait_for(pid_t pid);

struct Captured {
  ExitStatus status;
  std::string output, errors;
};
// Runs a short command to its end. Throws ErrorKind::Unavailable, having killed it, at the
// time-out.
Captured capture(Spawn request, Duration timeout);

// Makes orphaned descendants our children, so that none can escape by daemonising.
void adopt_orphans();

using OnExit = std::function<void(pid_t, ExitStatus)>;
// Reaps every child that has ended, and returns whether any is left. Only for a process in which
// nothing else waits for children.
bool reap_children(const OnExit& on_exit = {});

// The start of /proc/PID/FILE; empty if it has gone, or is hidden from us.
std::string read_proc(pid_t pid, std::string_view file, std::size_t limit = 4096);

struct ProcessInfo {
  pid_t pid = 0;
  char state = '?';  // as ps shows it
  std::string command;
  pid_t parent = 0;
  pid_t group = 0;
};
// Living descendants of this process, without those in `except` and theirs.
std::vector<ProcessInfo> descendants(const std::vector<pid_t>& except = {});

// Descendants that kill all below them when they get `signal`, by their names as ps shows them.
struct Deputies {
  Strings names;
  int signal = 0;
};

// Kills and reaps until no child is left. Returns those that outlast `patience`, as a process in
// uninterruptible I/O does. `deputies` get their signal first, and SIGKILL last.
std::vector<ProcessInfo> kill_descendants(Duration patience, const OnExit& on_exit = {},
                                          const Deputies& deputies = {});

// Reads all of this program now, and not page by page when its storage may have stalled.
void preload_own_program();

std::string own_program_path();

}  // namespace muster
