#pragma once

#include <list>

#include "worker/agent/black_box.h"
#include "worker/agent/py_spy.h"
#include "worker/agent/vitals.h"

namespace muster {

// The ranks' DataLoader workers. Each passes a black box as it starts, and then says nothing.
class LoaderWorkers {
 public:
  void add(pid_t pid, pid_t owner, Fd black_box);
  // About once a second. Forgets those that have ended well.
  void look();

  [[nodiscard]] std::vector<pid_t> living_of(pid_t owner) const;
  // Does nothing if it is no worker. Where py-spy has failed, its faulthandler is asked.
  void take_reading(pid_t pid, const StackReading& reading);
  // Even if a signal would cut its sleep short.
  void ask_regardless(pid_t owner);
  // The first that has crashed, or else the one that has stayed longest within a sample.
  std::optional<LoaderWorker> suspect_of(pid_t owner);
  // Their owner has moved, so what was seen of them is old.
  void forget_stacks(pid_t owner);

 private:
  struct Watched {
    pid_t owner;
    BlackBox box;
    LoaderWorker seen;
    Vitals vitals = {};
    int sightings = 0;  // at that line
    int moves_since_crash = 0;
    bool is_asked = false;
  };
  static void ask(Watched& worker);
  static void read_dump(Watched& worker);
  static void see(Watched& worker, Stack stack);

  std::list<Watched> watched_;
};

// Whether that is a worker's stack within its dataset, and not in its wait for the next index.
bool is_fetching(const Stack& stack);

}  // namespace muster
