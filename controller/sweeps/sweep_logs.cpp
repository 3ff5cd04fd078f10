#include "controller/sweeps/sweep_logs.h"

namespace muster {
namespace {

constexpr std::size_t kMostAtOnce = 256 << 10;

}  // namespace

void SweepLogs::find_new_trials() {
  const SweepStatus status = look_();
  next_look_ = now() + 200ms + status.trials.size() / 4 * 1ms;
  is_over_ = !follow_ || is_final(status.phase);
  for (const Trial& trial : status.trials) {
    if (trial.start_time && known_.insert(trial.id).second)
      unread_.push_back({trial.number, trial.id});
  }
}

std::optional<std::string> SweepLogs::next() {
  if (!is_over_ && now() >= next_look_) find_new_trials();
  std::string lines;
  // Without `follow`, each is read to its end. With it, they take turns.
  for (std::size_t turns = unread_.size(); turns > 0 && lines.size() < kMostAtOnce; --turns) {
    Entry entry = std::move(unread_.front());
    unread_.pop_front();
    std::optional<std::string> more;
    try {
      if (!entry.source) entry.source = open_(entry.job);
      more = entry.source();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::NotFound) throw;
    }
    if (!more) continue;
    for (const auto& line : split(std::string_view(*more).substr(0, more->rfind('\n')), '\n'))
      lines += formatted("[trial {}] {}\n", entry.number, line);
    follow_ ? unread_.push_back(std::move(entry)) : unread_.push_front(std::move(entry));
  }
  return lines.empty() && is_over_ && unread_.empty() ? std::nullopt : std::optional(lines);
}

}  // namespace muster
