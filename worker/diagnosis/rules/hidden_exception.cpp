// An exception that nobody has seen, because the cleanup that it set off has not ended.
#include "worker/diagnosis/exit_cause.h"
#include "worker/diagnosis/hardware_errors.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/symptoms.h"
#include "worker/diagnosis/wording.h"

namespace muster {

std::optional<Verdict> hidden_exception(const AttemptSnapshot& snapshot) {
  const auto groups = group_ranks(all_ranks(snapshot), [&](int rank) {
    const ProcessSnapshot* probe = snapshot.ranks[rank].probe;
    if (probe == nullptr || !probe->raised || tells_of_another(probe->raised->text))
      return std::string();
    return "at" + aside(snapshot, origin(*probe->raised));
  });
  // One that all ranks handle alike singles nobody out.
  if (groups.empty() || std::ssize(groups.front()) == snapshot.size()) return std::nullopt;
  const std::vector<int>& ranks = groups.front();
  const RankView& view = snapshot.ranks[ranks.front()];
  const Raised& raised = *view.probe->raised;
  Verdict verdict{
      .reason = Reason::RankFailed,
      .culprits = ranks,
      .message = sentence(formatted("{} raised {}", name_ranks(snapshot, ranks), headline(raised))),
      .hint = raised.fatal
                  ? "The other ranks' errors only follow from this one."
                  : "Mend that error. It went unprinted because a `finally` or `except` had not "
                    "ended; a collective in one waits for ranks that never get there."};
  name_hardware_fault(snapshot, view, split(raised.text, '\n'), verdict);
  if (!raised.fatal && view.place())
    verdict.message += formatted(" It was still handling that{}.", aside(snapshot, view.place()));
  point_at(origin(raised), snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
