// Who is to blame when processes fail, judged from how they ended and what they last printed.
#pragma once

#include <string>
#include <vector>

#include "worker/diagnosis/wording.h"

namespace muster {

struct EndedProcess {
  std::string host;
  ProcessReport report;
};

// Whether it failed only because a peer went away.
bool looks_like_victim(const ProcessReport& process);

// That, or because a peer was late or passed another size.
bool is_caused_by_another(const ProcessReport& process);
// The exception that ended it, or else its last words.
std::string fatal_error(const ProcessReport& process);
std::optional<std::string> fatal_exception(const ProcessReport& process);

// `processes` are those of the attempt, the failed ones in the order in which the leader heard of
// them. At least one has failed. `of_each` says whether each is a rank, or a node's launcher.
Verdict judge_failure(const AttemptSnapshot& snapshot, LaunchMode of_each,
                      const std::vector<EndedProcess>& processes);

// The one whose failure that verdict describes.
const EndedProcess& first_culprit(const std::vector<EndedProcess>& processes);

}  // namespace muster
