#include "jobspec/api/finding.h"

#include "common/doc/problem.h"

namespace muster {

MUSTER_ENUM_NAMES(Health, "ok", "warning", "failed");
MUSTER_RECORD(Finding, check, health, what, fix, nodes);

Finding attempt(const std::string& name, const std::string& usual_fix,
                const std::function<std::string()>& check) {
  try {
    return {name, Health::Ok, check()};
  } catch (const InvalidDocument& invalid) {
    const Problem& first = invalid.problems().at(0);
    return {name, Health::Failed, first.what, first.fix.empty() ? usual_fix : first.fix};
  } catch (const Error& error) {
    return {name, Health::Failed, error.what(), error.fix().empty() ? usual_fix : error.fix()};
  }
}

}  // namespace muster
