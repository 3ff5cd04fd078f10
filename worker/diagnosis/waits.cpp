#include "worker/diagnosis/waits.h"

#include <algorithm>

namespace muster {
namespace {

// A backward pass that uses no CPU can only be waiting for its gradients.
bool is_blocked_in(const RankView& view, const Channel& channel, const RankCall& call) {
  return call.state == CallState::Blocked ||
         (channel.backend == "gloo" && view.probe->stack.doing == kInBackward &&
          is_implicit(call) && view.activity() == Activity::Idle);
}

bool is_missing(const RankView& view, const Channel& channel, const RankCall& own) {
  const Channel* theirs = view.channel(channel.id);
  if (theirs == nullptr) return true;
  // Ranks that count their groups differently have one name for two of them.
  if (view.member->complete && theirs->members != channel.members) return true;
  const std::int64_t number = own.number;
  const RankCall* call = theirs->call(number);
  // The members of a new group meet only if they have the same name for it.
  if (theirs->kind == ChannelKind::Setup && !own.detail.empty()) {
    const auto is_same = [&](const RankCall& it) { return it.detail == own.detail; };
    if (std::ranges::any_of(theirs->calls, is_same)) return false;
    if (call != nullptr && !call->detail.empty()) return true;
  }
  return theirs->counted && (theirs->entered < number || (call != nullptr && call->queued));
}

// The first call that some rank which is heard has not come to. There is none if they are held up
// in an earlier one, since a silent rank may be what holds them.
RankCall first_open_call(const AttemptSnapshot& snapshot, const Channel& channel) {
  RankCall first{.number = INT64_MAX, .state = CallState::Waiting, .guessed = true};
  std::map<std::int64_t, std::string> reached;
  for (const int rank : snapshot.members_of(channel)) {
    const Channel* own = snapshot.ranks[rank].channel(channel.id);
    if (own == nullptr || !own->counted || snapshot.ranks[rank].is_silent()) continue;
    if (own->entered < first.number) first.number = own->entered + 1;
    for (const RankCall& call : own->calls) {
      if (call.queued) first.number = std::min(first.number, call.number);
      if (!call.queued && call.state != CallState::Done) reached[call.number] = call.op;
    }
  }
  if (reached.empty()) return first;
  first.op = reached.begin()->second;
  if (reached.begin()->first != first.number) first.number = INT64_MAX;
  return first;
}

}  // namespace

// A future's wait() is C++, and leaves no sign but the user's line.
bool is_awaited(const RankView& view, const RankCall& call) {
  if (call.state != CallState::Pending) return call.state != CallState::Done;
  const auto& frames = view.probe->stack.frames;
  return !frames.empty() && contains(frames.back().source, ".wait()") &&
         view.activity() == Activity::Idle;
}

bool is_implicit(const RankCall& call) { return call.implicit || !call.place; }

bool needs_every_member(const RankCall& call) {
  return !contains(Strings{"broadcast", "reduce", "gather", "scatter", "all_to_all", ""}, call.op);
}

bool has_no_way_out(const RankView& view) {
  return view.is_heard() && !view.probe->way_out && !view.probe->revivable &&
         !view.has_unknown_parent;
}

std::string joining_call(const ProcessSnapshot& process) {
  return process.native ? "muster::Job()" : "init_process_group";
}

std::string Wait::name() const {
  if (channel == nullptr) return joining_call(*joiner);
  if (call->op == "DDP") return "DistributedDataParallel()";
  return call->op.empty() ? "a collective" : call->op;
}

bool is_joining(const RankView& view) {
  return view.is_heard() && view.probe->join && view.probe->join->state == JoinState::Joining;
}

Waits::Waits(const AttemptSnapshot& snapshot)
    : by_rank_(snapshot.size()), blocked_(snapshot.size()) {
  add_join(snapshot);
  for (const RankView& view : snapshot.ranks) {
    if (view.is_heard() && view.probe == view.member && !by_rank_[view.rank])
      add_call(snapshot, view);
  }
  for (const RankView& view : snapshot.ranks) {
    if (view.is_silent() && view.probe == view.member) add_silent(snapshot, view);
  }
  for (int rank = 0; rank < snapshot.size(); ++rank) {
    if (by_rank_[rank]) waits_[*by_rank_[rank]].waiters.push_back(rank);
  }
  // They stay in their places, since ranks refer to them by index.
  for (Wait& wait : waits_) {
    if (wait.waiters.empty()) wait.missing.clear();
  }
}

const Wait* Waits::of(int rank) const {
  return by_rank_[rank] ? &waits_[*by_rank_[rank]] : nullptr;
}

void Waits::add_join(const AttemptSnapshot& snapshot) {
  int ordinal = 0;
  const ProcessSnapshot* joiner = nullptr;
  for (const RankView& view : snapshot.ranks) {
    if (!is_joining(view) || view.probe->join->size != snapshot.size()) continue;
    by_rank_[view.rank] = 0;
    joiner = view.probe;
    ordinal = std::max(ordinal, view.probe->join->ordinal);
  }
  if (ordinal == 0) return;
  Wait& wait = waits_.emplace_back(Wait{.joiner = joiner});
  for (const RankView& view : snapshot.ranks) {
    // With NCCL, a rank can be through before the others have come.
    const ProcessSnapshot* member = view.member;
    const bool is_through = member != nullptr && member == view.probe && !view.has_ended() &&
                            member->gone == 0 && member->join->state == JoinState::Joined &&
                            member->join->ordinal >= ordinal;
    if (!by_rank_[view.rank] && !is_through) wait.missing.push_back(view.rank);
  }
}

std::size_t Waits::wait_for(const AttemptSnapshot& snapshot, const Channel& channel,
                            const RankCall& call) {
  const auto [known, is_new] = by_call_.try_emplace(
      {channel.id, call.number, call.op + (channel.kind == ChannelKind::Setup ? call.detail : "")},
      waits_.size());
  if (!is_new) return known->second;
  Wait& wait = waits_.emplace_back(Wait{&channel, &call});
  for (const int rank : snapshot.members_of(channel)) {
    if (is_missing(snapshot.ranks[rank], channel, call)) wait.missing.push_back(rank);
  }
  return known->second;
}

void Waits::add_call(const AttemptSnapshot& snapshot, const RankView& view) {
  std::pair best(0, false);
  for (const Channel& channel : view.probe->channels) {
    for (const RankCall& call : channel.calls) {
      if (call.queued || !is_awaited(view, call)) continue;
      const std::size_t wait = wait_for(snapshot, channel, call);
      // The first call that someone is missing from holds up the rest. A guessed one that all have
      // made has most likely ended, unless the rank is plainly blocked.
      const int weight = !waits_[wait].missing.empty()      ? (call.op == "DDP" ? 3 : 2)
                         : call.guessed || call.op == "DDP" ? 0
                                                            : 1;
      const bool is_blocked = view.probe->lone && is_blocked_in(view, channel, call);
      if (std::pair(weight, is_blocked) <= best) continue;
      best = {weight, is_blocked};
      by_rank_[view.rank] = wait;
      blocked_[view.rank] = is_blocked;
    }
  }
}

// A host whose launch queue is full may block with the GIL held. Its black box still has its calls,
// and one that a peer has not come to cannot have ended.
void Waits::add_silent(const AttemptSnapshot& snapshot, const RankView& view) {
  for (const Channel& channel : view.probe->channels) {
    if (channel.backend != "nccl" || !channel.counted) continue;
    const auto [known, is_new] = first_open_.try_emplace(channel.id);
    if (is_new) known->second = first_open_call(snapshot, channel);
    if (known->second.number > channel.entered) continue;
    by_rank_[view.rank] = wait_for(snapshot, channel, known->second);
    return;
  }
}

}  // namespace muster
