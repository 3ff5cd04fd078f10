#include "train/passes.h"

#include "base/share.h"

namespace muster::runtime {

std::vector<Pass> cut_into_passes(std::span<const std::size_t> share, std::size_t batch_size,
                                  std::size_t split_size) {
  std::vector<Pass> passes((share.size() + batch_size - 1) / batch_size);
  const int count = static_cast<int>(passes.size());
  for (int index = 0; index < count; ++index) {
    const auto own = share_of(share, index, count);
    Pass& pass = passes[index];
    pass = {.samples = {own.begin(), own.end()}, .counted = own.size()};
    if (own.size() == 1 && batch_size > 1) pass.samples.push_back((own.front() + 1) % split_size);
  }
  return passes;
}

}  // namespace muster::runtime
