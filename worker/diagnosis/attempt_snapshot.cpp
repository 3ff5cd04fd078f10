#include "worker/diagnosis/attempt_snapshot.h"

#include <algorithm>
#include <tuple>

#include "common/sequences.h"

namespace muster {
namespace {

bool trains(const ProcessSnapshot& process) { return process.join || process.steps > 0; }

// A helper, such as a checkpoint writer, may join a second world as the same rank.
const ProcessSnapshot* choose_member(const AttemptSnapshot& snapshot, const RankView& view) {
  const auto standing = [&](const ProcessSnapshot& it) {
    return std::tuple(it.gone == 0, it.join->port == snapshot.master.port, it.primary);
  };
  const ProcessSnapshot* member = nullptr;
  int living = 0;
  for (const ProcessSnapshot* process : view.processes) {
    const auto& join = process->join;
    if (!join || join->rank != view.rank || join->size != snapshot.size()) continue;
    living += process->gone == 0 ? 1 : 0;
    if (member == nullptr || standing(*process) >= standing(*member)) member = process;
  }
  const bool is_in_doubt =
      living > 1 && !member->primary && member->join->port != snapshot.master.port;
  return is_in_doubt ? nullptr : member;
}

void choose_processes(const AttemptSnapshot& snapshot, RankView& view) {
  view.member = choose_member(snapshot, view);
  const auto standing = [&](const ProcessSnapshot& it) {
    if (&it == view.member) return it.gone > 0 ? 1 : 3;
    if (trains(it) && it.gone == 0) return 2;
    if (trains(it)) return it.primary || view.member == nullptr ? 1 : 0;
    const bool is_past_helper =
        it.gone > 0 && !it.primary && snapshot.spec.launch == LaunchMode::Rank;
    return is_launcher(snapshot.spec, it) || is_past_helper ? 0 : 1;
  };
  for (const ProcessSnapshot* process : view.processes) {
    if (view.probe == nullptr || standing(*process) >= standing(*view.probe)) view.probe = process;
  }
  if (view.probe != nullptr) view.steps = std::max(view.steps, view.probe->steps);
}

// Calls can be compared only between processes that met on one store.
void drop_members_of_several_worlds(AttemptSnapshot& snapshot) {
  std::map<int, std::string> store_of_ordinal;
  for (const RankView& view : snapshot.ranks) {
    if (view.member == nullptr) continue;
    const Join& join = *view.member->join;
    const std::string store = join.port != 0 ? std::to_string(join.port) : join.host;
    if (store_of_ordinal.try_emplace(join.ordinal, store).first->second == store) continue;
    for (RankView& each : snapshot.ranks) each.member = nullptr;
  }
}

AttemptSnapshot survey_inner(const std::shared_ptr<const InnerWorld>& inner, const Master& master,
                             const NodeReport& report) {
  const NodePlan& node = inner->topology.nodes.front();
  AttemptSnapshot snapshot{inner->spec, inner->topology, master, std::vector<RankView>(node.size()),
                           inner};
  for (const ProcessSnapshot* process : inner->processes)
    snapshot.ranks.at(rank_of(inner->spec, node, *process)).processes.push_back(process);
  for (int rank = 0; rank < snapshot.size(); ++rank) {
    RankView& view = snapshot.ranks[rank];
    view.rank = rank;
    view.host = report.host;
    view.command = &report.processes.front();
    choose_processes(snapshot, view);
    // The probe of any other child knows its parent.
    view.has_unknown_parent = view.probe != nullptr && view.probe->primary &&
                              !view.probe->elastic && view.probe->pid != view.command->pid;
  }
  return snapshot;
}

}  // namespace

bool RankView::is_heard() const {
  return probe != nullptr && !has_ended() && probe->gone == 0 && !probe->silent &&
         probe->stage != ScriptStage::Finished;
}

Activity RankView::activity() const {
  if (probe != nullptr && probe->gone == 0) return probe->activity;
  return command != nullptr ? command->activity : Activity::Unknown;
}

std::optional<Frame> RankView::place() const {
  return probe != nullptr ? probe->stack.place() : std::nullopt;
}

const Channel* RankView::channel(const std::string& id) const {
  return member != nullptr ? member->channel(id) : nullptr;
}

const RankCall* RankView::first_queued() const {
  if (probe == nullptr) return nullptr;
  for (const Channel& channel : probe->channels) {
    const auto queued = std::ranges::find_if(channel.calls, &RankCall::queued);
    if (queued != channel.calls.end()) return &*queued;
  }
  return nullptr;
}

const TrainingSigns& RankView::signs() const {
  static const TrainingSigns none;
  const ProcessSnapshot* trainer = member != nullptr ? member : probe;
  return trainer != nullptr && trainer->signs ? *trainer->signs : none;
}

std::string RankView::gpu() const {
  if (probe == nullptr) return "its GPU";
  const auto named =
      std::ranges::find_if(probe->channels, [](const Channel& it) { return !it.gpu.empty(); });
  return named != probe->channels.end() ? "GPU " + named->gpu : "its GPU";
}

bool AttemptSnapshot::is_native() const {
  return std::any_of(ranks.begin(), ranks.end(), [](const RankView& view) {
    return view.probe != nullptr && view.probe->native;
  });
}

std::vector<int> AttemptSnapshot::members_of(const Channel& channel) const {
  std::vector<int> members = channel.members.empty() ? consecutive(0, size()) : channel.members;
  std::erase_if(members, [&](int rank) { return rank < 0 || rank >= size(); });
  return members;
}

int rank_of(const JobSpec& spec, const NodePlan& node, const ProcessSnapshot& process) {
  if (spec.launch == LaunchMode::Rank) return process.slot;
  const int claimed = process.join && process.join->rank >= 0
                          ? process.join->rank
                          : process.told_rank.value_or(process.told_local_rank.value_or(0));
  return process.slot + std::max(claimed, 0) % node.size();
}

bool is_launcher(const JobSpec& spec, const ProcessSnapshot& process) {
  return spec.launch == LaunchMode::Node && !trains(process) && !process.told_rank &&
         !process.told_local_rank;
}

AttemptSnapshot survey(const JobSpec& spec, const Topology& topology, const Master& master,
                       const std::vector<const NodeReport*>& reports) {
  if (const NodeReport* first = reports.at(0); first != nullptr && !first->processes.empty()) {
    if (const auto inner = find_inner_world(spec, topology, *first))
      return survey_inner(inner, master, *first);
  }
  AttemptSnapshot snapshot{spec, topology, master, std::vector<RankView>(topology.world_size())};
  for (int rank = 0; rank < snapshot.size(); ++rank) snapshot.ranks[rank].rank = rank;
  for (const NodePlan& node : topology.nodes) {
    if (reports.at(node.index) == nullptr) continue;
    const NodeReport& report = *reports[node.index];
    for (const ProcessSnapshot& process : report.snapshots) {
      if (node.has(process.slot) && node.has(rank_of(spec, node, process)))
        snapshot.ranks[rank_of(spec, node, process)].processes.push_back(&process);
    }
    for (const Progress& progress : report.progress) {
      if (node.has(progress.rank)) snapshot.ranks[progress.rank].steps = progress.step.value_or(0);
    }
    for (int index = 0; index < node.size(); ++index) {
      RankView& view = snapshot.ranks[node.first_rank() + index];
      view.host = report.host;
      const int command = spec.launch == LaunchMode::Node ? 0 : index;
      if (command < std::ssize(report.processes)) view.command = &report.processes[command];
      choose_processes(snapshot, view);
    }
  }
  drop_members_of_several_worlds(snapshot);
  return snapshot;
}

}  // namespace muster
