#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/error.h"
#include "common/os/environment.h"

namespace muster {

struct Spawn {
  Strings command;          // the program is looked up in the PATH of `environment`
  Environment environment;  // all of it; nothing is inherited
  std::string directory;    // empty: ours
  int input = -1, output = -1, errors = -1;  // -1: /dev/null
  std::vector<int> inherit;                  // other descriptors to pass on, under their numbers
  int signal_when_orphaned = 0;              // sent when the spawning *thread* ends
  std::vector<int> cpus = {};                // to run on; empty: ours
};

struct NotInPath : Error {
  using Error::Error;
};

// Starts a child in a session of its own, with default signal handling. The caller reaps it.
// Throws an Error that says why the program could not be run.
pid_t spawn(const Spawn& request);

// Lets this process open as many files as it may. Children still get the original limit.
void raise_open_file_limit();

}  // namespace muster
