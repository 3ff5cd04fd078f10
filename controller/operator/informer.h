#pragma once

#include "backends/kubernetes/api.h"

namespace muster {

// A copy of some objects. A full listing comes between begin_listing() and end_listing(), and what
// it did not put is gone.
class Mirror {
 public:
  virtual ~Mirror() = default;
  virtual void begin_listing() = 0;
  virtual void put(Value& object) = 0;
  virtual void erase(const Value& object) = 0;
  virtual void end_listing() = 0;
};

// Lists, then watches, for ever. It lists again when the watch has expired, and backs off when the
// API server is away.
[[noreturn]] void keep_in_step(KubernetesApi& api, const std::string& collection,
                               const Query& filter, Mirror& mirror);

// One line on standard error, with the time.
void log_line(const std::string& text);

}  // namespace muster
