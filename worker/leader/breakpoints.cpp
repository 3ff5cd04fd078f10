#include "worker/leader/breakpoints.h"

#include "worker/diagnosis/wording.h"

namespace muster {

Breakpoint breakpoint_of(const JobSpec& spec, const std::string& job_id, const PausedRank& paused) {
  std::string command = formatted("muster attach {} --rank {}", job_id, paused.rank);
  if (!spec.backend.capabilities().has_job_directory)
    command += formatted(" --backend {}", name_of(spec.backend));
  return {.location = paused.place ? location_of(*paused.place, spec.working_dir) : "",
          .attach = std::move(command),
          .reads_input = paused.reads_input};
}

std::string breakpoint_message(const JobSpec& spec, const std::string& job_id,
                               const std::vector<const NodeReport*>& reports) {
  std::vector<int> ranks;
  for (const NodeReport* report : reports) {
    if (report == nullptr) continue;
    for (const PausedRank& paused : report->paused) ranks.push_back(paused.rank);
  }
  if (ranks.empty()) return {};
  return formatted("{} {} at a breakpoint. Run `{}`.", name_ranks(ranks), verb(ranks, "is", "are"),
                   breakpoint_of(spec, job_id, {.rank = ranks.front()}).attach);
}

}  // namespace muster
