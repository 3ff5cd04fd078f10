#include "jobspec/api/finding.h"

namespace muster {

const Strings& names_of(Health /*unused*/) {
  static const Strings names{"ok", "warning", "failed"};
  return names;
}

Type Finding::describe() {
  using S = Finding;
  return record<S>("Finding", "",
                   {field("check", &S::check), field("health", &S::health), field("what", &S::what),
                    field("fix", &S::fix), field("nodes", &S::nodes)});
}

}  // namespace muster
