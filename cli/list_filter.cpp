#include "cli/list_filter.h"

#include <algorithm>

namespace muster {
namespace {

Phase phase_called(const std::string& word) {
  const Strings& names = names_of(Phase{});
  for (const auto& name : names) {
    if (lowercase(name) == lowercase(word)) return Leaf<Phase>::read(name);
  }
  throw Error(ErrorKind::Usage, formatted("--phase {}: no such phase", word),
              "use one of " + join(names, ", "));
}

}  // namespace

std::vector<Option> ListFilter::options() {
  return {
      {"--phase", &phases_, "List those in this phase, or in any of several", "PHASE"},
      {"-l,--label", &labels_, "List those with this label, or with all of several", "KEY=VALUE"},
      {"--since", &since_, "List those submitted within this time, such as 2h", "DURATION"}};
}

std::function<bool(const Document&)> ListFilter::test(Timestamp time) const {
  std::vector<Phase> phases;
  for (const auto& given : phases_) {
    for (const auto& word : split(given, ',')) phases.push_back(phase_called(word));
  }
  std::vector<ListQuery> labels;
  for (const auto& given : labels_) {
    for (const auto& pair : split(given, ',')) {
      const auto equals = pair.find('=');
      if (equals == std::string::npos || equals == 0) {
        throw Error(ErrorKind::Usage, formatted("-l {}: expected KEY=VALUE", pair),
                    "for example, -l team=vision");
      }
      labels.push_back({.labels = {{pair.substr(0, equals), pair.substr(equals + 1)}}});
    }
  }
  const auto age = since_ ? parse_duration(*since_) : std::nullopt;
  if (since_ && !age) {
    throw Error(ErrorKind::Usage, formatted("--since {}: expected a duration", *since_),
                "give it a unit, as in 30m, 4h or 7d");
  }
  return [=](const Document& it) {
    return (phases.empty() || std::ranges::count(phases, it.phase()) > 0) &&
           std::ranges::all_of(labels,
                               [&](const ListQuery& query) { return matches(it, query); }) &&
           (!age || it.submit_time().value_or(time) >= time - *age);
  };
}

}  // namespace muster
