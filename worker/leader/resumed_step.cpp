#include "worker/leader/resumed_step.h"

#include <ranges>

namespace muster {

std::optional<std::int64_t> resumed_step(const Resume& resume,
                                         const std::vector<Attempt>& attempts) {
  if (resume.optimizer_step) return resume.optimizer_step;
  std::optional<std::int64_t> saved;
  for (const Attempt& it : attempts | std::views::reverse | std::views::drop(1)) {
    if (!saved) saved = it.saved_step;
  }
  // Weights that a run only starts from may hold the step of the run that made them.
  const bool is_its_own = resume.is_own_folder || resume.has_optimizer_state;
  if (const auto stored = resume.stored_step) {
    if (saved == *stored || saved == *stored + 1) return saved;
    if (is_its_own) return stored;
  }
  return is_its_own ? saved : std::nullopt;
}

}  // namespace muster
