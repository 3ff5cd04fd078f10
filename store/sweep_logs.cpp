#include "store/sweep_logs.h"

#include <deque>
#include <set>

#include "common/error.h"

namespace muster {
namespace {

constexpr std::size_t kMostAtOnce = 256 << 10;

struct SweepLogs {
  struct Entry {
    int number = 0;
    std::string job;
    BodySource source = {};
  };

  bool follow;
  std::function<SweepStatus()> look;
  std::function<BodySource(const std::string& job)> open;
  std::set<std::string> known = {};
  std::deque<Entry> unread = {};
  Instant next_look = {};
  bool is_over = false;

  void find_new_trials() {
    const SweepStatus status = look();
    next_look = now() + 200ms + status.trials.size() / 4 * 1ms;
    is_over = !follow || is_final(status.phase);
    for (const Trial& trial : status.trials) {
      if (trial.start_time && known.insert(trial.id).second)
        unread.push_back({trial.number, trial.id});
    }
  }

  std::optional<std::string> operator()() {
    if (!is_over && now() >= next_look) find_new_trials();
    std::string lines;
    // Without `follow`, each is read to its end. With it, they take turns.
    for (std::size_t turns = unread.size(); turns > 0 && lines.size() < kMostAtOnce; --turns) {
      Entry entry = std::move(unread.front());
      unread.pop_front();
      std::optional<std::string> more;
      try {
        if (!entry.source) entry.source = open(entry.job);
        more = entry.source();
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::NotFound) throw;
      }
      if (!more) continue;
      for (const auto& line : split(std::string_view(*more).substr(0, more->rfind('\n')), '\n'))
        lines += formatted("[trial {}] {}\n", entry.number, line);
      follow ? unread.push_back(std::move(entry)) : unread.push_front(std::move(entry));
    }
    return lines.empty() && is_over && unread.empty() ? std::nullopt : std::optional(lines);
  }
};

}  // namespace

BodySource sweep_logs(bool follow, std::function<SweepStatus()> look,
                      std::function<BodySource(const std::string& job)> open) {
  return SweepLogs{follow, std::move(look), std::move(open)};
}

}  // namespace muster
