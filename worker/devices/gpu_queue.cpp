#include "worker/devices/gpu_queue.h"

#include <algorithm>

namespace muster {
namespace {

constexpr std::int64_t kLongestSilenceInSeconds = 15;

std::int64_t seconds_of(Instant time) {
  return std::chrono::duration_cast<std::chrono::seconds>(time.time_since_epoch()).count();
}

std::string line_for(const Gpu& gpu) { return "line " + gpu.uuid; }
std::string life_of(std::int64_t ticket) { return formatted("life {}", ticket); }

bool has_living_ticket(const LockBoard& board, const Gpu& gpu, std::int64_t from, std::int64_t to,
                       Instant time) {
  const auto ticket = board.find(line_for(gpu), from, to);
  if (!ticket) return false;
  const std::int64_t since = std::max<std::int64_t>(seconds_of(time) - kLongestSilenceInSeconds, 0);
  // One that stays with no sign at all is another program's lock on the whole file.
  if (!board.find(life_of(*ticket), 0, LockBoard::kLength) &&
      board.find(line_for(gpu), *ticket, *ticket + 1))
    return false;
  return board.find(life_of(*ticket), since, LockBoard::kLength) ||
         has_living_ticket(board, gpu, from, *ticket, time) ||
         has_living_ticket(board, gpu, *ticket + 1, to, time);
}

}  // namespace

// Tickets are milliseconds, and start again at 0 every two years.
GpuQueue::GpuQueue(std::vector<LockBoard> boards, const std::vector<Gpu>& gpus, Timestamp submitted,
                   Instant time)
    : boards_(std::move(boards)), ticket_(submitted.time_since_epoch() / 1ms % LockBoard::kLength) {
  show_life(time);
  for (const LockBoard& board : boards_) {
    for (const Gpu& gpu : gpus) board.mark(line_for(gpu), ticket_);
  }
}

void GpuQueue::show_life(Instant time) {
  const std::int64_t sign = seconds_of(time);
  for (const LockBoard& board : boards_) {
    board.mark(life_of(ticket_), sign);
    if (sign != last_sign_) board.unmark(life_of(ticket_), last_sign_);
  }
  last_sign_ = sign;
}

bool GpuQueue::has_earlier_job(const Gpu& gpu, Instant time) const {
  return std::ranges::any_of(boards_, [&](const LockBoard& board) {
    return has_living_ticket(board, gpu, 0, ticket_, time);
  });
}

}  // namespace muster
