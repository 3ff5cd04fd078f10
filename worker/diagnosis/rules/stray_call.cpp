// A call that only some ranks made, and that passed for the others' next one since its size is the
// same. Ranks may well make one call from different lines, so this only explains a failure.
#include <set>

#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr int kMostStrayCalls = 4;

std::string line_of(const RankCall& call) {
  return call.place ? formatted("{}:{}", call.place->file, call.place->line) : "";
}

bool is_repeat(const RankCall* a, const RankCall* b) {
  return a != nullptr && b != nullptr && a->op == b->op && a->bytes == b->bytes &&
         line_of(*a) == line_of(*b);
}

// Whether `late` makes each of the calls of `other`, from `first` on, just `shift` numbers later.
bool lags_by(const Channel& late, const Channel& other, std::int64_t first, int shift) {
  // Or else they were out of step before this call.
  const RankCall* before = late.call(first - 1);
  const bool was_in_step =
      is_repeat(before, other.call(first - 1)) ||
      (before != nullptr && !is_repeat(late.call(first), other.call(first - shift)));
  if (first > 1 && !was_in_step) return false;
  std::int64_t number = first;
  for (; late.call(number + shift) != nullptr && other.call(number) != nullptr; ++number) {
    if (!is_repeat(late.call(number + shift), other.call(number))) return false;
  }
  return number > first;
}

const RankCall* call_of(const RankView& view, const Channel& channel, std::int64_t number) {
  const Channel* own = view.channel(channel.id);
  const RankCall* call = own != nullptr && own->counted ? own->call(number) : nullptr;
  return call != nullptr && call->place && !call->guessed ? call : nullptr;
}

Verdict verdict_on_stray(const AttemptSnapshot& snapshot, const Channel& channel,
                         std::int64_t number, const std::vector<int>& makers,
                         const std::vector<int>& others) {
  const RankCall& stray = *call_of(snapshot.ranks[makers.front()], channel, number);
  const RankCall& paired = *call_of(snapshot.ranks[others.front()], channel, number);
  Verdict verdict{
      .reason = Reason::CollectiveMismatch,
      .culprits = makers.size() <= others.size() ? makers : others,
      .message = formatted(
          "{} called {}{}, which {} skipped. It was paired with {} next {}{} as collective {}{}, "
          "and the ranks were out of step from then on.",
          name_ranks(makers), stray.op, aside(snapshot, stray.place), naming(others),
          verb(others, "that rank's", "their"), paired.op, aside(snapshot, paired.place), number,
          channel.members.empty() ? "" : " of the group of " + naming(channel.members)),
      .hint = stray.implicit ? "Run this line on every rank, even one that has no data for it. It "
                               "makes a collective call, as each sharded module does."
                             : "Make this call on every rank, or on none. Is it under `if rank == "
                               "0`, or under a test of the rank's own data?"};
  point_at(stray.place, snapshot.spec.working_dir, verdict);
  return verdict;
}

std::optional<Verdict> stray_call_on(const AttemptSnapshot& snapshot, const Channel& channel) {
  for (const RankCall& known : channel.calls) {
    const auto sides = group_ranks(snapshot.members_of(channel), [&](int rank) {
      const RankCall* call = call_of(snapshot.ranks[rank], channel, known.number);
      return call == nullptr ? "" : line_of(*call);
    });
    if (sides.size() != 2) continue;
    const auto history = [&](std::size_t side) -> const Channel& {
      return *snapshot.ranks[sides[side].front()].channel(channel.id);
    };
    const RankCall &one = *history(0).call(known.number), &other = *history(1).call(known.number);
    if (one.op != other.op || one.bytes != other.bytes) break;  // That one is plain to see.
    for (int shift = 1; shift <= kMostStrayCalls; ++shift) {
      for (const std::size_t side : {0U, 1U}) {
        if (lags_by(history(side), history(1 - side), known.number, shift))
          return verdict_on_stray(snapshot, channel, known.number, sides[side], sides[1 - side]);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Verdict> stray_call(const AttemptSnapshot& snapshot) {
  std::set<std::string> seen;
  for (const RankView& view : snapshot.ranks) {
    if (view.member == nullptr) continue;
    for (const Channel& channel : view.member->channels) {
      if (channel.kind != ChannelKind::Group || channel.calls.empty()) continue;
      if (!seen.insert(channel.id).second) continue;
      if (auto verdict = stray_call_on(snapshot, channel)) return verdict;
    }
  }
  return std::nullopt;
}

}  // namespace muster
