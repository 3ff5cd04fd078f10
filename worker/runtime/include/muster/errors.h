#pragma once

#include <stdexcept>

namespace muster {

// After one of these, every later collective of the job throws the same.
class CollectiveError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Another rank has died or left. The message names it.
class PeerLost : public CollectiveError {
 public:
  using CollectiveError::CollectiveError;
};

// The ranks made different calls. The message says who called what.
class CollectiveMismatch : public CollectiveError {
 public:
  using CollectiveError::CollectiveError;
};

class CollectiveTimeout : public CollectiveError {
 public:
  using CollectiveError::CollectiveError;
};

}  // namespace muster
