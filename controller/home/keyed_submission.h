// One run for each Idempotency-Key, wherever an earlier try was killed. A keyed job's id follows
// from its key, so the job is found again with no index, and even if its files are damaged.
#pragma once

#include "controller/home/controller.h"

namespace muster {

struct KeyIsTaken : Error {
  explicit KeyIsTaken(const std::string& id)
      : Error(ErrorKind::Usage, formatted("this Idempotency-Key started {} with another body", id),
              "use a new key for each different job") {}
};

// Returns the job that the key has started, and starts it if there is none. `known` are jobs with
// this key under any id. Two calls with one key must not overlap.
TrainingJob submit_once(Controller& controller, const LoadedJob& loaded, SubmitOptions options,
                        const Strings& known);

}  // namespace muster
