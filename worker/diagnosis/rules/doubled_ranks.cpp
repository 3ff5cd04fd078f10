// Two processes that take themselves for the same rank of the same world.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// The same for two processes only if they meet. A file may be a node's own.
std::string meeting_point(const RankView& view, const Join& join) {
  if (join.port == 0) return join.host + " on " + view.host;
  return formatted("{}:{}", join.is_on_loopback() ? "loopback on " + view.host : join.host,
                   join.port);
}

struct Claim {
  const RankView* view;
  const ProcessSnapshot* process;
};

bool clash(const Claim& a, const Claim& b) {
  if (a.process->slot != b.process->slot) return true;
  // One command may start a rank again, or have a child use its parent's store.
  return a.process->primary == b.process->primary && !a.process->revivable &&
         ((a.process->gone == 0 && b.process->gone == 0) ||
          b.process->join->state == JoinState::Failed);
}

Verdict verdict_on_clash(const AttemptSnapshot& snapshot, const Claim& a, const Claim& b) {
  const Join& join = *b.process->join;
  const std::string where = join.port == 0 ? join.host : formatted("{}:{}", join.host, join.port);
  std::vector<int> ranks{a.view->rank};
  if (b.view != a.view) ranks.push_back(b.view->rank);
  const bool is_spawned = !b.process->primary && snapshot.spec.launch == LaunchMode::Rank;
  Verdict verdict{
      .reason = Reason::WorldMismatch,
      .culprits = ranks,
      .message = formatted(
          "{}, and two processes claim rank {} at {}.",
          is_spawned ? "Each rank starts ranks of its own" : "The script sets its own rank",
          join.rank, where),
      .hint =
          is_spawned
              ? "muster has already started the ranks. Set `launch: node` to let the script start "
                "them, or call the worker function directly with RANK."
              : kUseEnvironment};
  point_at(join.place, snapshot.spec.working_dir, verdict);
  for (const Claim& claim : {a, b}) {
    for (const ProcessSnapshot* parent : claim.view->processes) {
      if (is_spawned && parent->primary)
        point_at(parent->raised ? parent->raised->stack.place() : parent->stack.place(),
                 snapshot.spec.working_dir, verdict);
    }
  }
  return verdict;
}

}  // namespace

std::optional<Verdict> doubled_ranks(const AttemptSnapshot& snapshot, bool only_living) {
  std::map<std::string, Claim> claims;
  for (const RankView& view : snapshot.ranks) {
    for (const ProcessSnapshot* process : view.processes) {
      const auto& join = process->join;
      if (!join || join->host.empty() || join->rank < 0 || join->state == JoinState::Left) continue;
      const bool is_over = process->gone > 0 || process->stage != ScriptStage::Running ||
                           join->state == JoinState::Failed;
      const bool went_well =
          process->exit && !process->raised && process->exit->code.value_or(0) == 0;
      // Ranks that are each a world of their own can share a file, or torchrun's store.
      const bool is_harmless = join->size == 1 && join->state != JoinState::Failed;
      if (only_living ? is_over || is_harmless : went_well) continue;
      const Claim claim{&view, process};
      // Ranks that move on to a new world one by one take numbers that others still have.
      const std::string slot = formatted("{} {} of {}, world {}", meeting_point(view, *join),
                                         join->rank, join->size, join->ordinal);
      const auto [known, is_new] = claims.try_emplace(slot, claim);
      if (!is_new && clash(known->second, claim))
        return verdict_on_clash(snapshot, known->second, claim);
      known->second = claim;
    }
  }
  return std::nullopt;
}

}  // namespace muster
