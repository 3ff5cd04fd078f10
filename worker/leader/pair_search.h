// Finds a bad or slow node from collectives in pairs. A pair's failure does not say which half
// caused it, so each suspect is paired again with a node that has passed.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

namespace muster {

class PairSearch {
 public:
  using Pair = std::pair<int, int>;
  struct Trial {
    Pair pair;
    std::string error = {};
    double seconds = 0;
  };
  struct Culprit {
    int node = 0;
    std::vector<Trial> trials = {};  // in which it failed or was slow
    double usual_seconds = 0;
  };

  // Two nodes alone prove nothing against either.
  static constexpr int kFewestNodes = 3;

  explicit PairSearch(std::vector<int> nodes) : nodes_(std::move(nodes)) {}

  // Empty once more trials would tell nothing more.
  std::vector<Pair> next_round();
  void note(Trial trial) { trials_.push_back(std::move(trial)); }
  // Those that have not passed once, and have failed with two partners, of which one has.
  [[nodiscard]] std::vector<Culprit> culprits() const;

 private:
  [[nodiscard]] double fastest() const;
  [[nodiscard]] std::set<int> passed() const;

  std::vector<int> nodes_;
  std::vector<Trial> trials_;
  std::set<Pair> tried_;
  int rounds_ = 0;
};

}  // namespace muster
