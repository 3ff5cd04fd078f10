// A script whose idea of its ranks, or of where they meet, is not the job's.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

const Join* join_of(const RankView& view) {
  return view.probe != nullptr && view.probe->join ? &*view.probe->join : nullptr;
}

bool is_jobs_store(const Scene& scene, const Join& join) {
  return join.port == scene.master.port &&
         (join.host == scene.master.addr || join.is_on_loopback());
}

Verdict mismatch(const Scene& scene, std::vector<int> ranks, const std::string& what,
                 const char* hint = kUseEnvironment) {
  Verdict verdict{.reason = Reason::WorldMismatch, .message = sentence(what), .hint = hint};
  if (const Join* join = join_of(scene.ranks[ranks.front()]))
    point_at(join->place, scene.spec.working_dir, verdict);
  verdict.culprits = std::move(ranks);
  return verdict;
}

// Those that are as they were started, and have nothing below them that could fill the world.
bool all_join_alone(const Scene& scene) {
  return std::all_of(scene.ranks.begin(), scene.ranks.end(), [&](const RankView& view) {
    return is_joining(view) && view.probe->primary && view.probe->children == 0 &&
           view.probe->told_size == scene.size();
  });
}

std::optional<Verdict> split_world(const Scene& scene) {
  const auto groups = group_ranks(all_ranks(scene), [&](int rank) {
    const RankView& view = scene.ranks[rank];
    const Join* join = join_of(view);
    if (join == nullptr || join->size != scene.size() || join->port == 0) return std::string();
    // Nodes may know one host by different names, but loopback stays on its own machine.
    const bool is_astray = join->is_on_loopback() &&
                           !Join{.host = scene.master.addr}.is_on_loopback() &&
                           view.host != scene.ranks.front().host &&
                           !(scene.spec.kubernetes && scene.spec.kubernetes->uses_host_network());
    return formatted("{}{}", join->port, is_astray ? view.host : "");
  });
  if (groups.size() < 2) return std::nullopt;
  const auto address = [&](const std::vector<int>& group) {
    const Join& join = *join_of(scene.ranks[group.front()]);
    return formatted("{} at {}:{}", name_ranks(scene, group).replace(0, 1, "r"), join.host,
                     join.port);
  };
  return mismatch(
      scene, minority(groups),
      formatted("The ranks look for each other in different places: {}, and {}. The "
                "job's MASTER_ADDR and MASTER_PORT are {}:{}",
                address(groups[0]), address(groups[1]), scene.master.addr, scene.master.port));
}

}  // namespace

std::optional<Verdict> misfit_world(const Scene& scene) {
  const auto groups = group_ranks(all_ranks(scene), [&](int rank) {
    const Join* join = join_of(scene.ranks[rank]);
    const bool is_in =
        join == nullptr || join->state == JoinState::Joined || join->state == JoinState::Left;
    return is_in || join->size < 0 || join->size == scene.size() ? "" : std::to_string(join->size);
  });
  if (groups.empty()) return split_world(scene);
  const std::vector<int>& ranks = groups.back();
  return mismatch(scene, ranks,
                  formatted("{} called init_process_group with world_size={}, but the job has {}",
                            name_ranks(ranks), join_of(scene.ranks[ranks.front()])->size,
                            counted(scene.size(), "rank")));
}

std::optional<Proof> impossible_world(const Scene& scene, const Waits& /*waits*/) {
  if (auto verdict = doubled_ranks(scene, true)) {
    // A process that is refused the port may try another.
    const bool may_retry = std::ranges::any_of(verdict->culprits, [&](int rank) {
      return std::ranges::any_of(scene.ranks[rank].processes, [](const Sighting* it) {
        return it->way_out && it->way_out->kind == WayOutKind::Handler;
      });
    });
    if (!may_retry) return Proof{*verdict, verdict->culprits};
  }
  if (!all_join_alone(scene)) return std::nullopt;
  const auto all = [&](const auto& holds) {
    return std::all_of(scene.ranks.begin(), scene.ranks.end(),
                       [&](const RankView& view) { return holds(*join_of(view)); });
  };
  // On any other store, processes from outside the job may be coming.
  const bool is_too_large =
      all([&](const Join& it) { return it.size > scene.size() && is_jobs_store(scene, it); });
  const bool is_jobs_size = all([&](const Join& it) { return it.size == scene.size(); });
  const auto verdict = is_too_large || is_jobs_size ? misfit_world(scene) : std::nullopt;
  return verdict ? std::optional(Proof{*verdict, all_ranks(scene), all_ranks(scene)})
                 : std::nullopt;
}

std::optional<Stall> odd_world(const Scene& scene, const Waits& /*waits*/) {
  auto verdict = misfit_world(scene);
  if (!verdict) return std::nullopt;
  Duration lasted = 0s;
  for (const int rank : verdict->culprits) {
    // A script that starts more ranks, or splits them up, may be right, and its peers only slow.
    const Sighting& probe = *scene.ranks[rank].probe;
    const bool starts_more = probe.children > 0 || !probe.primary;
    const Join& join = *probe.join;
    const bool is_part = join.size < scene.size() && join.rank < join.size;
    if (is_part || (starts_more && join.size > scene.size())) verdict->reason = Reason::RankStalled;
    if (is_joining(scene.ranks[rank])) lasted = std::max(lasted, scene.ranks[rank].spell.still);
  }
  return lasted > 0s ? std::optional(Stall{*verdict, lasted, lasted}) : std::nullopt;
}

std::optional<Verdict> foreign_port(const Scene& scene) {
  if (scene.spec.launch == LaunchMode::Node || scene.size() == 1) return std::nullopt;
  std::vector<int> ranks;
  for (const RankView& view : scene.ranks) {
    const Join* join = join_of(view);
    // A later world may well need another port.
    if (view.member == nullptr || view.member != view.probe || !view.probe->primary ||
        join->ordinal > 1)
      continue;
    const bool is_in = join->state == JoinState::Joined || join->state == JoinState::Left;
    if (is_in && join->port != 0 && join->port != scene.master.port) ranks.push_back(view.rank);
  }
  if (std::ssize(ranks) < scene.size()) return std::nullopt;
  return mismatch(
      scene, ranks,
      formatted("The script meets on port {} and not on the job's MASTER_PORT, {}",
                join_of(scene.ranks.front())->port, scene.master.port),
      "It will fail when another job has that port. Leave MASTER_ADDR and MASTER_PORT as "
      "muster sets them, or use os.environ.setdefault.");
}

}  // namespace muster
