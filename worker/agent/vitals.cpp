#include "worker/agent/vitals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <utility>

#include "common/os/process.h"

namespace muster {
namespace {

constexpr int kDeepestFamily = 32;
constexpr std::size_t kLargestMap = 4 << 20;
constexpr std::int64_t kBusyTicks = 10;  // a tenth of a core

// A process's name may hold anything, so fields count from its last ")".
Strings stat_fields(pid_t pid) {
  const std::string stat = read_proc(pid, "stat");
  const auto name_end = stat.rfind(") ");
  return name_end == std::string::npos ? Strings{} : split(stat.substr(name_end + 2), ' ');
}

std::int64_t number_at(const Strings& fields, std::size_t index) {
  return index < fields.size() ? parse_integer(trim(fields[index])).value_or(0) : 0;
}

bool is_among(long call, std::initializer_list<long> calls) {
  return std::find(calls.begin(), calls.end(), call) != calls.end();
}

bool is_io(long call) {
  return is_among(
      call, {SYS_read, SYS_pread64, SYS_readv, SYS_write, SYS_pwrite64, SYS_writev, SYS_openat,
             SYS_newfstatat, SYS_statx, SYS_getdents64, SYS_fsync, SYS_fdatasync, SYS_connect,
             SYS_recvfrom, SYS_recvmsg, SYS_sendto, SYS_sendmsg});
}

}  // namespace

std::vector<pid_t> children_of(pid_t pid) {
  std::vector<pid_t> children;
  for (const auto& word : split(trim(read_proc(pid, formatted("task/{}/children", pid))), ' ')) {
    if (const auto child = parse_integer(word)) children.push_back(static_cast<pid_t>(*child));
  }
  return children;
}

pid_t parent_of(pid_t pid) { return static_cast<pid_t>(number_at(stat_fields(pid), 1)); }

bool is_of_our_user(pid_t pid) {
  return contains(read_proc(pid, "status"), formatted("\nUid:\t{0}\t{0}\t", geteuid()));
}

Environment environment_of(pid_t pid) {
  return parse_environment(split(read_proc(pid, "environ", kLargestMap), '\0'));
}

VitalSigns read_vital_signs(pid_t pid) {
  constexpr std::size_t kUserTicks = 11, kSystemTicks = 12;
  const Strings stat = stat_fields(pid);
  if (stat.empty()) return {};
  const Strings io = split(replace_all(read_proc(pid, "io"), "\n", " "), ' ');
  const std::string call = read_proc(pid, "syscall");
  return {.state = stat[0][0],
          .cpu_ticks = number_at(stat, kUserTicks) + number_at(stat, kSystemTicks),
          .io_bytes = number_at(io, 1) + number_at(io, 3),
          .system_call = parse_integer(call.substr(0, call.find(' '))).value_or(-1)};
}

VitalSigns read_vital_signs_of_family(pid_t pid) {
  VitalSigns signs = read_vital_signs(pid);
  for (const pid_t child : children_of(pid)) {
    const VitalSigns below = read_vital_signs_of_family(child);
    signs.cpu_ticks += below.cpu_ticks;
    signs.io_bytes += below.io_bytes;
  }
  return signs;
}

Activity Vitals::judge(const VitalSigns& signs) {
  const VitalSigns before = std::exchange(last_, signs);
  if (signs.state == '?' || signs.state == 'Z' || before.state == '?') return Activity::Unknown;
  const std::int64_t ticks = signs.cpu_ticks - before.cpu_ticks;
  samples_since_io_ = signs.io_bytes != before.io_bytes ? 0 : samples_since_io_ + 1;
  samples_in_d_ =
      signs.state == 'D' && samples_since_io_ > 0 && ticks < kBusyTicks ? samples_in_d_ + 1 : 0;
  if (signs.state == 'T' || signs.state == 't') return Activity::Stopped;
  // Any read of a disk passes through D.
  if (samples_in_d_ >= 3) return Activity::Uninterruptible;
  if (ticks >= kBusyTicks || (signs.state == 'R' && before.state == 'R'))
    return Activity::Computing;
  if (signs.state == 'D' || samples_since_io_ < 2 || is_io(signs.system_call))
    return Activity::InIo;
  return Activity::Idle;
}

bool can_take_signal(const VitalSigns& signs) {
  return signs.state == 'R' ||
         (signs.state == 'S' && is_among(signs.system_call, {SYS_futex, SYS_read, SYS_openat,
                                                             SYS_flock, SYS_fcntl, SYS_wait4}));
}

bool catches_signal(pid_t pid, int signal) {
  constexpr std::string_view kLabel = "SigCgt:";
  const std::string status = read_proc(pid, "status");
  const auto at = status.find(kLabel);
  return at != std::string::npos &&
         (std::strtoull(&status[at + kLabel.size()], nullptr, 16) >> (signal - 1) & 1) != 0;
}

bool has_imported_pytorch(pid_t pid) {
  return contains(read_proc(pid, "maps", kLargestMap), "/libtorch_python.so");
}

bool is_our_descendant(pid_t pid) {
  for (int depth = 0; depth < kDeepestFamily && pid > 1 && pid != getpid(); ++depth)
    pid = parent_of(pid);
  return pid == getpid();
}

pid_t innermost_worker(pid_t pid) {
  for (int depth = 0; depth < kDeepestFamily; ++depth) {
    const auto children = children_of(pid);
    const VitalSigns signs = children.empty() ? VitalSigns{} : read_vital_signs(pid);
    if (signs.state != 'S' || !is_among(signs.system_call, {SYS_wait4, SYS_waitid})) break;
    pid = children.front();
  }
  return pid;
}

int count_possible_ranks_below(pid_t pid) {
  const auto children = children_of(pid);
  return static_cast<int>(std::count_if(children.begin(), children.end(), [](pid_t child) {
    const std::string command = read_proc(child, "cmdline");
    return !contains(command, "resource_tracker") && !contains(command, "wandb-core") &&
           !contains(command, "wandb-service");
  }));
}

}  // namespace muster
