// A script whose idea of its ranks, or of where they meet, is not the job's.
#include "jobspec/api/backend_definition.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

const Join* join_of(const RankView& view) {
  return view.probe != nullptr && view.probe->join ? &*view.probe->join : nullptr;
}

bool is_jobs_store(const AttemptSnapshot& snapshot, const Join& join) {
  return join.port == snapshot.master.port &&
         (join.host == snapshot.master.addr || join.is_on_loopback());
}

Verdict mismatch(const AttemptSnapshot& snapshot, std::vector<int> ranks, const std::string& what,
                 const char* hint = kUseEnvironment) {
  Verdict verdict{.reason = Reason::WorldMismatch, .message = sentence(what), .hint = hint};
  if (const Join* join = join_of(snapshot.ranks[ranks.front()]))
    point_at(join->place, snapshot.spec.working_dir, verdict);
  verdict.culprits = std::move(ranks);
  return verdict;
}

// Those that are as they were started, and have nothing below them that could fill the world.
bool all_join_alone(const AttemptSnapshot& snapshot) {
  return std::all_of(snapshot.ranks.begin(), snapshot.ranks.end(), [&](const RankView& view) {
    return is_joining(view) && view.probe->primary && view.probe->children == 0 &&
           view.probe->told_size == snapshot.size();
  });
}

std::optional<Verdict> split_world(const AttemptSnapshot& snapshot) {
  const auto groups = group_ranks(all_ranks(snapshot), [&](int rank) {
    const RankView& view = snapshot.ranks[rank];
    const Join* join = join_of(view);
    if (join == nullptr || join->size != snapshot.size() || join->port == 0) return std::string();
    // Nodes may know one host by different names, but loopback stays on its own machine.
    const bool is_astray =
        join->is_on_loopback() && !Join{.host = snapshot.master.addr}.is_on_loopback() &&
        view.host != snapshot.ranks.front().host && !node_traits(snapshot.spec).on_host_network;
    return formatted("{}{}", join->port, is_astray ? view.host : "");
  });
  if (groups.size() < 2) return std::nullopt;
  const auto address = [&](const std::vector<int>& group) {
    const Join& join = *join_of(snapshot.ranks[group.front()]);
    return formatted("{} at {}:{}", name_ranks(snapshot, group).replace(0, 1, "r"), join.host,
                     join.port);
  };
  return mismatch(snapshot, minority(groups),
                  formatted("The ranks look for each other in different places: {}, and {}. The "
                            "job's MASTER_ADDR and MASTER_PORT are {}:{}",
                            address(groups[0]), address(groups[1]), snapshot.master.addr,
                            snapshot.master.port));
}

}  // namespace

std::optional<Verdict> misfit_world(const AttemptSnapshot& snapshot) {
  const auto groups = group_ranks(all_ranks(snapshot), [&](int rank) {
    const Join* join = join_of(snapshot.ranks[rank]);
    const bool is_in =
        join == nullptr || join->state == JoinState::Joined || join->state == JoinState::Left;
    return is_in || join->size < 0 || join->size == snapshot.size() ? ""
                                                                    : std::to_string(join->size);
  });
  if (groups.empty()) return split_world(snapshot);
  const std::vector<int>& ranks = groups.back();
  return mismatch(snapshot, ranks,
                  formatted("{} called init_process_group with world_size={}, but the job has {}",
                            name_ranks(ranks), join_of(snapshot.ranks[ranks.front()])->size,
                            counted(snapshot.size(), "rank")));
}

std::optional<Proof> impossible_world(const AttemptSnapshot& snapshot, const Waits& /*waits*/) {
  if (auto verdict = doubled_ranks(snapshot, true)) {
    // A process that is refused the port may try another.
    const bool may_retry = std::ranges::any_of(verdict->culprits, [&](int rank) {
      return std::ranges::any_of(snapshot.ranks[rank].processes, [](const ProcessSnapshot* it) {
        return it->way_out && it->way_out->kind == WayOutKind::Handler;
      });
    });
    if (!may_retry) return Proof{*verdict, verdict->culprits};
  }
  if (!all_join_alone(snapshot)) return std::nullopt;
  const auto all = [&](const auto& holds) {
    return std::all_of(snapshot.ranks.begin(), snapshot.ranks.end(),
                       [&](const RankView& view) { return holds(*join_of(view)); });
  };
  // On any other store, processes from outside the job may be coming.
  const bool is_too_large =
      all([&](const Join& it) { return it.size > snapshot.size() && is_jobs_store(snapshot, it); });
  const bool is_jobs_size = all([&](const Join& it) { return it.size == snapshot.size(); });
  const auto verdict = is_too_large || is_jobs_size ? misfit_world(snapshot) : std::nullopt;
  return verdict ? std::optional(Proof{*verdict, all_ranks(snapshot), all_ranks(snapshot)})
                 : std::nullopt;
}

std::optional<Stall> odd_world(const AttemptSnapshot& snapshot, const Waits& /*waits*/) {
  auto verdict = misfit_world(snapshot);
  if (!verdict) return std::nullopt;
  Duration lasted = 0s;
  for (const int rank : verdict->culprits) {
    // A script that starts more ranks, or splits them up, may be right, and its peers only slow.
    const ProcessSnapshot& probe = *snapshot.ranks[rank].probe;
    const bool starts_more = probe.children > 0 || !probe.primary;
    const Join& join = *probe.join;
    const bool is_part = join.size < snapshot.size() && join.rank < join.size;
    if (is_part || (starts_more && join.size > snapshot.size()))
      verdict->reason = Reason::RankStalled;
    if (is_joining(snapshot.ranks[rank]))
      lasted = std::max(lasted, snapshot.ranks[rank].timers.still);
  }
  return lasted > 0s ? std::optional(Stall{*verdict, lasted, lasted}) : std::nullopt;
}

std::optional<Verdict> foreign_port(const AttemptSnapshot& snapshot) {
  if (snapshot.spec.launch == LaunchMode::Node || snapshot.size() == 1) return std::nullopt;
  std::vector<int> ranks;
  for (const RankView& view : snapshot.ranks) {
    const Join* join = join_of(view);
    // A later world may well need another port.
    if (view.member == nullptr || view.member != view.probe || !view.probe->primary ||
        join->ordinal > 1)
      continue;
    const bool is_in = join->state == JoinState::Joined || join->state == JoinState::Left;
    if (is_in && join->port != 0 && join->port != snapshot.master.port) ranks.push_back(view.rank);
  }
  if (std::ssize(ranks) < snapshot.size()) return std::nullopt;
  return mismatch(
      snapshot, ranks,
      formatted("The script meets on port {} and not on the job's MASTER_PORT, {}",
                join_of(snapshot.ranks.front())->port, snapshot.master.port),
      "It will fail when another job has that port. Leave MASTER_ADDR and MASTER_PORT as "
      "muster sets them, or use os.environ.setdefault.");
}

}  // namespace muster
