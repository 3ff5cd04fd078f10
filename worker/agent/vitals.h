// What /proc tells of a process, with no help from it.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "common/os/environment.h"
#include "worker/protocol/process_snapshot.h"

namespace muster {

struct VitalSigns {
  char state = '?';  // of the main thread, as ps shows it
  std::int64_t cpu_ticks = 0;
  std::int64_t io_bytes = 0;
  long system_call = -1;  // in which the main thread sleeps
};
VitalSigns read_vital_signs(pid_t pid);
// With the CPU time and the I/O of its descendants added.
VitalSigns read_vital_signs_of_family(pid_t pid);

// Judges from samples about a second apart.
class Vitals {
 public:
  Activity judge(const VitalSigns& signs);

 private:
  VitalSigns last_;
  int samples_since_io_ = 9;
  int samples_in_d_ = 0;
};

// Whether a signal would leave the main thread's work as it is. A sleep would be cut short.
bool can_take_signal(const VitalSigns& signs);
bool catches_signal(pid_t pid, int signal);
bool has_imported_pytorch(pid_t pid);
bool is_our_descendant(pid_t pid);
bool is_of_our_user(pid_t pid);
// 0 if it has gone.
pid_t parent_of(pid_t pid);
// Those of its main thread.
std::vector<pid_t> children_of(pid_t pid);
// As it was when the program started. Empty if it is hidden from us.
Environment environment_of(pid_t pid);
// Below a shell or another wrapper, the process that does the work.
pid_t innermost_worker(pid_t pid);
int count_possible_ranks_below(pid_t pid);

}  // namespace muster
