// A backend for the tests, and the smallest example of one. It starts the leader on this machine,
// from a script, under a command of the job's choice such as `nice`.
#pragma once

#include "jobspec/api/spec.h"

namespace muster {

struct WrappedSpec {
  Strings wrapper;

  static Type describe();
};

}  // namespace muster
