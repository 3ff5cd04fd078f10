#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "common/os/time.h"

namespace muster {

// Chooses the lines of a job's output that `muster run` shows. The logs keep all of them.
class LineFilter {
 public:
  // With fewer ranks than this, people want to see each one's lines.
  static constexpr int kManyRanks = 8;

  struct Choice {
    int ranks_per_node = 1;
    std::set<int> hidden_local_ranks = {};
    bool hides_repeats = false;  // of a line that another rank has just printed
  };
  explicit LineFilter(Choice choice) : choice_(std::move(choice)) {}

  // Of whole lines, each with its "[rank N] ".
  std::string shown_of(std::string_view lines, Instant time);
  [[nodiscard]] bool is_of_a_hidden_rank(std::string_view line) const;
  [[nodiscard]] bool has_hidden_repeats() const { return has_hidden_repeats_; }

 private:
  // A line and the indented ones after it. A traceback that differs from another's only at its end
  // must still be shown whole, so a line is a repeat only if all before it in its block were.
  struct Block {
    std::size_t hash = 0;
    bool is_traceback = false;
    std::string hidden = {};
  };
  struct Count {
    int shown = 0;
    std::map<int, int> by_rank = {};
  };
  using Counts = std::unordered_map<std::size_t, Count>;

  void add(int rank, std::string_view line, std::string_view text, std::string& shown);
  bool is_repeat(int rank, std::size_t hash);
  void forget_old_lines(Instant time);

  Choice choice_;
  std::map<int, Block> blocks_;
  Counts counts_, older_counts_;
  std::size_t counted_ = 0;
  Instant forget_at_;
  bool has_hidden_repeats_ = false;
};

}  // namespace muster
