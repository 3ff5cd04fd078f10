#include "worker/protocol/folding.h"

#include <algorithm>

#include "common/error.h"

namespace muster {
namespace {

constexpr char kRepeated = '=', kOwn = '.';

// No part holds another, so folding does not change which there are. A channel is not one, since it
// names the rank's own GPU.
template <class Visit>
void pair_parts(ProcessSnapshot& own, const ProcessSnapshot& before, const Visit& visit) {
  visit(own.stack, before.stack);
  visit(own.step_place, before.step_place);
  visit(own.new_groups, before.new_groups);
  visit(own.model, before.model);
  visit(own.checkups, before.checkups);
  for (std::size_t at = 0; at < std::min(own.channels.size(), before.channels.size()); ++at)
    visit(own.channels[at].calls, before.channels[at].calls);
  if (own.signs && own.signs->inputs && before.signs && before.signs->inputs)
    visit(own.signs->inputs->place, before.signs->inputs->place);
  if (!own.times || !before.times) return;
  for (std::size_t at = 0; at < std::min(own.times->parts.size(), before.times->parts.size()); ++at)
    visit(own.times->parts[at].place, before.times->parts[at].place);
}

[[noreturn]] void refuse_repeats() {
  throw Error(ErrorKind::Usage, "the report's `repeats` do not fit its snapshots");
}

}  // namespace

NodeReport folded(NodeReport report) {
  auto& snapshots = report.snapshots;
  if (snapshots.empty()) return report;
  report.repeats.resize(snapshots.size() - 1);
  for (std::size_t at = snapshots.size() - 1; at > 0; --at) {
    pair_parts(snapshots[at], snapshots[at - 1], [&]<class Part>(Part& own, const Part& before) {
      const bool is_repeated = own == before;
      if (is_repeated) own = Part();
      report.repeats[at - 1] += is_repeated ? kRepeated : kOwn;
    });
  }
  return report;
}

NodeReport unfolded(NodeReport report) {
  const Strings repeats = std::exchange(report.repeats, {});
  auto& snapshots = report.snapshots;
  if (!repeats.empty() && repeats.size() + 1 != snapshots.size()) refuse_repeats();
  for (std::size_t at = 1; at <= repeats.size(); ++at) {
    std::string_view marks = repeats[at - 1];
    pair_parts(snapshots[at], snapshots[at - 1], [&](auto& own, const auto& before) {
      if (marks.empty()) refuse_repeats();
      if (marks.front() == kRepeated) own = before;
      marks.remove_prefix(1);
    });
    if (!marks.empty()) refuse_repeats();
  }
  return report;
}

}  // namespace muster
