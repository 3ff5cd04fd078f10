// A script whose idea of its ranks, or of where they meet, is not the job's.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr const char* kUseEnvironment =
    "Call init_process_group(backend) with no rank, world_size or init_method, and leave RANK, "
    "WORLD_SIZE, MASTER_ADDR and MASTER_PORT as muster sets them.";
// Fewer steps than this between collectives may be accumulation, or local SGD.
constexpr std::int64_t kStepsToBeAlone = 100;

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || host.starts_with("127.");
}

const Join* join_of(const RankView& view) {
  return view.probe != nullptr && view.probe->join ? &*view.probe->join : nullptr;
}

// The same for two processes only if they meet.
std::string meeting_point(const RankView& view, const Join& join) {
  const bool is_local = is_loopback(join.host) || join.port == 0;
  return formatted(
      "{}:{}",
      is_local ? join.host.substr(0, join.port == 0 ? 200 : 0) + "@" + view.host : join.host,
      join.port);
}

bool is_jobs_store(const Scene& scene, const Join& join) {
  return join.port == scene.master.port &&
         (join.host == scene.master.addr || is_loopback(join.host));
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
    const bool is_astray = is_loopback(join->host) && !is_loopback(scene.master.addr) &&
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

struct Claim {
  const RankView* view;
  const Sighting* process;
};

bool clash(const Claim& a, const Claim& b) {
  if (a.process->slot != b.process->slot) return true;
  // One command may start a rank again, or have a child use its parent's store.
  return a.process->primary == b.process->primary && !a.process->revivable &&
         ((a.process->gone == 0 && b.process->gone == 0) ||
          b.process->join->state == JoinState::Failed);
}

Verdict verdict_on_clash(const Scene& scene, const Claim& a, const Claim& b) {
  const Join& join = *b.process->join;
  const std::string where = join.port == 0 ? join.host : formatted("{}:{}", join.host, join.port);
  std::vector<int> ranks{a.view->rank};
  if (b.view != a.view) ranks.push_back(b.view->rank);
  const bool is_spawned = !b.process->primary && scene.spec.launch == LaunchMode::Rank;
  Verdict verdict = mismatch(
      scene, ranks,
      formatted("{}, and two processes claim rank {} at {}",
                is_spawned ? "Each rank starts ranks of its own" : "The script sets its own rank",
                join.rank, where),
      is_spawned
          ? "muster has already started the ranks. Set `launch: node` to let the script start "
            "them, or call the worker function directly with RANK."
          : kUseEnvironment);
  point_at(join.place, scene.spec.working_dir, verdict);
  for (const Claim& claim : {a, b}) {
    for (const Sighting* parent : claim.view->processes) {
      if (is_spawned && parent->primary)
        point_at(parent->raised ? parent->raised->stack.place() : parent->stack.place(),
                 scene.spec.working_dir, verdict);
    }
  }
  return verdict;
}

}  // namespace

std::optional<Verdict> doubled_ranks(const Scene& scene, bool only_living) {
  std::map<std::string, Claim> claims;
  for (const RankView& view : scene.ranks) {
    for (const Sighting* process : view.processes) {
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
      const auto [known, is_new] =
          claims.try_emplace(formatted("{} {}", meeting_point(view, *join), join->rank), claim);
      if (!is_new && clash(known->second, claim))
        return verdict_on_clash(scene, known->second, claim);
      known->second = claim;
    }
  }
  return std::nullopt;
}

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
  if (auto verdict = doubled_ranks(scene, true)) return Proof{*verdict, verdict->culprits};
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
  return verdict ? std::optional(Proof{*verdict, all_ranks(scene)}) : std::nullopt;
}

std::optional<Stall> odd_world(const Scene& scene, const Waits& /*waits*/) {
  auto verdict = misfit_world(scene);
  if (!verdict) return std::nullopt;
  Duration lasted = 0s;
  for (const int rank : verdict->culprits) {
    // A script that starts more ranks may be right about its world, and they only slow.
    const Sighting& probe = *scene.ranks[rank].probe;
    const bool starts_more = probe.children > 0 || !probe.primary;
    if (starts_more && probe.join->size > scene.size()) verdict->reason = Reason::RankStalled;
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

std::optional<Verdict> independent_copies(const Scene& scene) {
  const auto is_alone = [](const RankView& view) {
    const Sighting* probe = view.probe;
    if (probe == nullptr || probe->steps == 0 || probe->other_transport) return false;
    if (!probe->join || probe->join->size == 1) return true;
    return probe->complete && !probe->model && probe->steps_alone == probe->steps &&
           probe->steps >= kStepsToBeAlone;
  };
  if (scene.size() == 1 || !std::all_of(scene.ranks.begin(), scene.ranks.end(), is_alone))
    return std::nullopt;
  const Sighting& first = *scene.ranks.front().probe;
  const bool has_world = first.join && first.join->size > 1;
  Verdict verdict =
      mismatch(scene, all_ranks(scene),
               formatted("The {} ranks train independent copies: {}", scene.size(),
                         has_world ? "they step their optimizers, and exchange nothing"
                                   : "none has joined the others through init_process_group"),
               has_world ? "Wrap the model in DistributedDataParallel."
                         : "Call init_process_group and wrap the model in "
                           "DistributedDataParallel. On the CPU, "
                           "give Lightning strategy=\"ddp\" and `devices`, and accelerate "
                           "ACCELERATE_USE_CPU=true.");
  point_at(first.step_place, scene.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
