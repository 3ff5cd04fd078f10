#include "collectives/failure.h"

#include <algorithm>

#include "muster/errors.h"

namespace muster::runtime {
namespace {

Failure make(Failure::Kind kind, const std::string& text) {
  Failure failure{.kind = kind};
  text.copy(failure.text.data(), failure.text.size());
  return failure;
}

}  // namespace

Failure Failure::lost(int rank, const std::string& during) {
  return make(Kind::PeerLost, "Connection closed by peer (rank " + std::to_string(rank) +
                                  ") during " + during +
                                  "; look at that rank's output for the cause");
}

Failure Failure::mismatch(std::span<const Call> calls) {
  return make(Kind::Mismatch, "Collective mismatch: " + describe_mismatch(calls) +
                                  "; every rank must make the same calls in the same order");
}

Failure Failure::timeout(const std::string& whom, const std::string& during) {
  return make(Kind::Timeout, during + " timed out waiting for " + whom +
                                 "; look at what is running there, or raise the time-out");
}

void Failure::raise() const {
  const std::string what(text.begin(), std::ranges::find(text, '\0'));
  if (kind == Kind::Mismatch) throw CollectiveMismatch(what);
  if (kind == Kind::Timeout) throw CollectiveTimeout(what);
  throw PeerLost(what);
}

}  // namespace muster::runtime
