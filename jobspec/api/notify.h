#pragma once

#include <optional>

#include "common/doc/reflect.h"

namespace muster {

MUSTER_ENUM(NotifyEvent, Failed, Stalled, Succeeded, Restarted, Warning);

struct Webhook {
  std::string url_env;

  static Type describe();
};

struct NotifySpec {
  Strings command;
  std::optional<Webhook> webhook;
  std::vector<NotifyEvent> events;

  [[nodiscard]] bool wants(NotifyEvent event) const;
  static Type describe();
};

}  // namespace muster
