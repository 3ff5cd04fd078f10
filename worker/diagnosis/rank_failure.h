// Who is to blame when processes fail, judged from how they ended and what they last printed.
#pragma once

#include <string>
#include <vector>

#include "worker/protocol/messages.h"

namespace muster {

struct EndedProcess {
  std::string host;
  ProcessReport report;
};

// Whether it failed only because a peer went away.
bool looks_like_victim(const ProcessReport& process);

// `processes` are those of the attempt, the failed ones in the order in which the leader heard of
// them. At least one has failed.
Verdict judge_failure(const JobSpec& spec, const std::vector<EndedProcess>& processes);

// "Rank 3", "Ranks 0-1, 4"
std::string name_ranks(const std::vector<int>& ranks);

}  // namespace muster
