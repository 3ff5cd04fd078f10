// Ranks that have made different calls under one number.
#include <set>

#include "common/sequences.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr std::size_t kMostSidesNamed = 3;

struct Side {
  const RankCall* call;
  std::vector<int> ranks;
};

bool is_pair(const RankCall& a, const RankCall& b, const char* one, const char* other) {
  return (a.op == one && b.op == other) || (a.op == other && b.op == one);
}

bool differ(const RankCall& a, const RankCall& b, const std::string& backend) {
  // gloo makes reduce_scatter of all_reduce, and NCCL a barrier of one of a single number.
  if (backend == "gloo" && is_pair(a, b, "reduce_scatter", "all_reduce")) return false;
  if (backend == "nccl" && is_pair(a, b, "barrier", "all_reduce"))
    return std::max(a.bytes.value_or(0), b.bytes.value_or(0)) > 4;
  return a.op != b.op || (a.bytes && b.bytes && a.bytes != b.bytes) ||
         (a.root && b.root && a.root != b.root) || a.detail != b.detail;
}

const Stack& last_stack(const RankView& view) {
  const auto& raised = view.probe->raised;
  return raised && raised->fatal ? raised->stack : view.probe->stack;
}

bool is_backwards(const AttemptSnapshot& snapshot, const Side& side) {
  if (side.call->place || !side.call->thread.empty()) return side.call->doing == kInBackward;
  return last_stack(snapshot.ranks[side.ranks.front()]).doing == kInBackward;
}

// The smallest first. Of equals backward is the likeliest to be innocent, and rank 0 the least.
std::vector<Side> sides_of(const AttemptSnapshot& snapshot, const Channel& channel,
                           std::int64_t number, bool with_ended) {
  std::vector<Side> sides;
  for (const int rank : snapshot.members_of(channel)) {
    const Channel* own = snapshot.ranks[rank].channel(channel.id);
    const RankCall* call = own != nullptr && own->counted ? own->call(number) : nullptr;
    if (call == nullptr || call->op.empty()) continue;
    if (with_ended ? call->guessed : call->state == CallState::Done) continue;
    const auto side = std::find_if(sides.begin(), sides.end(), [&](const Side& it) {
      return !differ(*it.call, *call, channel.backend);
    });
    (side != sides.end() ? *side : sides.emplace_back(Side{call, {}})).ranks.push_back(rank);
  }
  std::stable_sort(sides.begin(), sides.end(), [&](const Side& a, const Side& b) {
    return std::pair(a.ranks.size(), is_backwards(snapshot, a)) <
           std::pair(b.ranks.size(), is_backwards(snapshot, b));
  });
  return sides;
}

std::optional<Frame> place_of(const AttemptSnapshot& snapshot, const Side& side) {
  // The stack is not that of another thread's call.
  return side.call->place || !side.call->thread.empty()
             ? side.call->place
             : last_stack(snapshot.ranks[side.ranks.front()]).place();
}

// PyTorch's inner functions mean nothing to the user.
std::string call_at_end_of(const Stack& stack) {
  if (stack.doing == kInBackward) return "backward's all_reduce";
  const Frame& last = stack.frames.back();
  const bool is_public =
      last.file.ends_with("/distributed_c10d.py") && !last.function.starts_with('_');
  return is_public ? last.function : "a collective";
}

std::string hint_for(const AttemptSnapshot& snapshot, const std::vector<Side>& sides, bool same_op,
                     bool same_size) {
  const bool in_ddp =
      std::any_of(sides.begin(), sides.end(), [](auto& it) { return is_implicit(*it.call); });
  if (snapshot.is_native()) {
    return "Make the same calls on every rank, in the same order and with the same sizes, types "
           "and root. Each backward is a call. Is this one made on some ranks only?";
  }
  if (sides[0].call->thread.empty() != sides[1].call->thread.empty()) {
    return "Give that thread a group of its own from new_group, as async_save's `process_group`. "
           "Two threads that share a group come to it in any order.";
  }
  if (same_op && same_size) return "Name the same `src` or `dst` on every rank.";
  if (same_op && !in_ddp) {
    return "Give these tensors the same size on every rank: pad them, or use all_gather_object. "
           "If the lines differ, one rank has skipped a call.";
  }
  if (is_implicit(*sides.front().call) && !is_backwards(snapshot, sides.front())) {
    return "Run this line on every rank, or call `.module` to evaluate on one. It makes a "
           "collective call, as DDP's constructor and forward, FSDP and DTensors do.";
  }
  if (is_implicit(*sides.front().call)) {
    return "Give every rank the same number of batches, or use `Join`. Each backward is a "
           "collective call, which all ranks must make.";
  }
  return "Make this call on every rank, in the same order. Is it under `if rank == 0`, or does "
         "this rank have fewer batches?";
}

Verdict verdict_on(const AttemptSnapshot& snapshot, const Channel& channel,
                   const std::vector<Side>& sides) {
  const RankCall &first = *sides[0].call, &second = *sides[1].call;
  const bool same_op = first.op == second.op;
  const bool same_size = !first.bytes || !second.bytes || first.bytes == second.bytes;
  Strings parts;
  std::vector<std::vector<int>> groups;
  for (const Side& side : sides) {
    groups.push_back(side.ranks);
    if (parts.size() + 1 >= kMostSidesNamed && &side != &sides.back()) continue;
    std::string call = side.call->op;
    if (same_op && !same_size && side.call->bytes)
      call += " on " + counted(*side.call->bytes, "byte");
    if (same_op && same_size && side.call->root)
      call += formatted(" with root {}", *side.call->root);
    if (same_op && same_size && first.detail != second.detail)
      call += " [" + side.call->detail + "]";
    const std::string& doing =
        side.call->place ? side.call->doing : last_stack(snapshot.ranks[side.ranks.front()]).doing;
    if (!side.call->thread.empty()) {
      call += in_thread(*side.call);
    } else if (!doing.empty()) {
      call += " in " + doing;
    }
    parts.push_back(formatted("{} called {}{}", naming(side.ranks), call,
                              aside(snapshot, place_of(snapshot, side))));
  }
  Verdict verdict{
      .reason = Reason::CollectiveMismatch,
      .culprits = minority(groups),
      .message = sentence(
          formatted("{} while {}, as collective {}{}", parts[0],
                    join(Strings(parts.begin() + 1, parts.end()), " and "), first.number,
                    channel.members.empty() ? "" : " of the group of " + naming(channel.members))),
      .hint = hint_for(snapshot, sides, same_op, same_size)};
  const auto place = place_of(snapshot, sides[0]);
  point_at(place ? place : place_of(snapshot, sides[1]), snapshot.spec.working_dir, verdict);
  return verdict;
}

struct Candidates {
  const Channel* channel = nullptr;
  std::set<std::int64_t> all = {}, unfinished = {};
  std::vector<int> stuck = {};
};

std::map<std::string, Candidates> candidates_in(const AttemptSnapshot& snapshot) {
  std::map<std::string, Candidates> found;
  for (const RankView& view : snapshot.ranks) {
    if (view.member == nullptr) continue;
    for (const Channel& channel : view.member->channels) {
      if (channel.kind != ChannelKind::Group || channel.calls.empty()) continue;
      Candidates& known = found[channel.id];
      if (known.channel == nullptr || view.member->complete) known.channel = &channel;
      bool is_stuck = false;
      for (const RankCall& call : channel.calls) {
        known.all.insert(call.number);
        if (call.state != CallState::Done) known.unfinished.insert(call.number);
        is_stuck |= view.is_heard() && is_awaited(view, call) && !call.guessed && !call.queued;
      }
      if (is_stuck) known.stuck.push_back(view.rank);
    }
  }
  return found;
}

std::optional<Proof> mismatch_at(const AttemptSnapshot& snapshot, const Candidates& found,
                                 std::int64_t number, bool with_ended) {
  const Channel& channel = *found.channel;
  const auto sides = sides_of(snapshot, channel, number, with_ended);
  if (sides.size() < 2) return std::nullopt;
  const std::vector<int> members = snapshot.members_of(channel);
  const bool have_all_come = std::ranges::all_of(members, [&](int rank) {
    const Channel* own = snapshot.ranks[rank].channel(channel.id);
    return own != nullptr && own->entered >= number;
  });
  Proof proof{verdict_on(snapshot, channel, sides)};
  for (const Side& side : sides) append(proof.witnesses, side.ranks);
  proof.awaits_others = proof.witnesses.size() < members.size();
  for (const int rank : proof.witnesses) {
    const RankView& view = snapshot.ranks[rank];
    const RankCall& call = *view.channel(channel.id)->call(number);
    const bool waits = view.is_heard() && is_awaited(view, call);
    if (with_ended || (waits && (have_all_come || needs_every_member(call))))
      proof.waiters.push_back(rank);
  }
  // A call that nobody waits for may be left unfinished.
  return proof.waiters.empty() ? std::nullopt : std::optional(std::move(proof));
}

}  // namespace

// A call that has ended counts only when every member is stuck: were the numbering ever off, a rank
// that waits for a slow one would otherwise look the same.
std::optional<Proof> mismatched_calls(const AttemptSnapshot& snapshot, const Waits& /*waits*/) {
  std::optional<Proof> best;
  for (const auto& [id, found] : candidates_in(snapshot)) {
    for (const bool with_ended : {false, true}) {
      if (with_ended && found.stuck.size() < snapshot.members_of(*found.channel).size()) break;
      for (const std::int64_t number : with_ended ? found.all : found.unfinished) {
        if (keep_best(snapshot, best, mismatch_at(snapshot, found, number, with_ended)))
          return best;
      }
    }
  }
  return best;
}

std::optional<Verdict> mismatch_on_record(const AttemptSnapshot& snapshot) {
  for (const auto& [id, found] : candidates_in(snapshot)) {
    for (const std::int64_t number : found.all) {
      const auto sides = sides_of(snapshot, *found.channel, number, true);
      if (sides.size() > 1) return verdict_on(snapshot, *found.channel, sides);
    }
  }
  return std::nullopt;
}

// gloo has said that sizes differed, but a rank that died in backward has left no record.
std::optional<Verdict> mismatch_by_place(const AttemptSnapshot& snapshot) {
  auto groups = group_ranks(all_ranks(snapshot), [&](int rank) {
    const RankView& view = snapshot.ranks[rank];
    return view.probe == nullptr ? "" : aside(snapshot, last_stack(view).place());
  });
  Verdict verdict{.reason = Reason::CollectiveMismatch,
                  .message = "The ranks passed tensors of different sizes to one collective",
                  .hint =
                      "Make the same calls on every rank, in the same order and on tensors of the "
                      "same size. Is one call under `if rank == 0`?"};
  const auto stack_of = [&](const std::vector<int>& group) -> const Stack& {
    return last_stack(snapshot.ranks[group.front()]);
  };
  std::stable_sort(groups.begin(), groups.end(), [&](const auto& a, const auto& b) {
    return std::pair(a.size(), stack_of(a).doing == kInBackward) <
           std::pair(b.size(), stack_of(b).doing == kInBackward);
  });
  Strings parts;
  for (const auto& group : groups) {
    const Stack& stack = stack_of(group);
    const std::string call = call_at_end_of(stack);
    if (parts.size() < kMostSidesNamed)
      parts.push_back(formatted("{} {} in {}{}", naming(group), verb(group, "was", "were"), call,
                                aside(snapshot, stack.place())));
  }
  verdict.message += parts.empty() ? "." : ": " + join(parts, ", and ") + ".";
  verdict.culprits = minority(groups);
  if (!groups.empty())
    point_at(stack_of(groups.front()).place(), snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
