#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "reporting/rank_state.h"

namespace muster::runtime {

// A file in memory with the latest calls and the latest place, which the agent reads if the rank is
// killed or frozen.
class BlackBox {
 public:
  BlackBox();  // Throws std::system_error.

  [[nodiscard]] const Descriptor& file() const { return file_; }
  void note_call(const RankState& state, const CallEntry& entry);
  void note_place(const RankState& state);

 private:
  // Making JSON takes longer than a small all-reduce, so texts are kept.
  struct Known {
    Call call;
    Place place;
    std::string doing;
    std::string text;
  };
  [[nodiscard]] char* slot(std::size_t index) const;

  Descriptor file_;
  std::shared_ptr<std::byte> slots_;
  std::vector<Known> calls_, places_;
};

}  // namespace muster::runtime
