#include "cli/torchrun/console_ranks.h"

namespace muster {
namespace {

constexpr int kBothStreams = 3;  // 1 is standard output, and 2 is standard error

// From "3" or "0:1,1:2".
std::vector<int> streams_by_rank(const FlagLookup& given, const std::string& flag, int ranks) {
  const std::string text = given(flag).value_or("0");
  const Strings items = split(text, ',');
  std::vector<int> streams(ranks);
  for (const std::string& item : items) {
    const Strings parts = split(item, ':');
    const auto number_at = [&](std::size_t at) {
      return at < parts.size() ? parse_integer(parts[at]).value_or(-1) : -1;
    };
    const bool is_for_all = items.size() == 1 && parts.size() == 1;
    const std::int64_t rank = number_at(0), chosen = number_at(is_for_all ? 0 : 1);
    if (rank < 0 || chosen < 0 || chosen > kBothStreams || parts.size() > 2) {
      throw Error(ErrorKind::Usage, formatted("{} {}: these are no streams", flag, printable(text)),
                  "use 0 for none, 1 for stdout, 2 for stderr or 3 for both; or 0:1,1:2 by rank");
    }
    for (int each = 0; each < ranks; ++each) {
      if (is_for_all || each == rank) streams[each] = static_cast<int>(chosen);
    }
  }
  return streams;
}

std::set<std::int64_t> filtered_ranks(const FlagLookup& given) {
  const std::string text = given("--local-ranks-filter").value_or("");
  std::set<std::int64_t> ranks;
  for (const std::string& item : text.empty() ? Strings() : split(text, ',')) {
    const auto rank = parse_integer(trim(item));
    if (!rank) {
      throw Error(ErrorKind::Usage,
                  formatted("--local-ranks-filter {}: these are no ranks", printable(text)),
                  "list their numbers on a node, as in 0,1");
    }
    ranks.insert(*rank);
  }
  return ranks;
}

}  // namespace

std::set<int> hidden_local_ranks(const FlagLookup& given, int ranks_per_node, std::string& notes) {
  const std::set<std::int64_t> shown = filtered_ranks(given);
  const std::vector<int> redirected = streams_by_rank(given, "--redirects", ranks_per_node);
  const std::vector<int> teed = streams_by_rank(given, "--tee", ranks_per_node);
  std::set<int> hidden;
  bool hides_one_stream = false;
  for (int rank = 0; rank < ranks_per_node; ++rank) {
    const int silent = redirected[rank] & ~teed[rank];
    if (silent == kBothStreams || (!shown.empty() && !shown.contains(rank))) {
      hidden.insert(rank);
    } else {
      hides_one_stream |= silent != 0;
    }
  }
  if (hides_one_stream)
    notes += "muster: --redirects: a rank's streams are shown together, so only 3 hides them\n";
  return hidden;
}

}  // namespace muster
