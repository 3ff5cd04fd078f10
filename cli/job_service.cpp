#include "cli/job_service.h"

namespace muster {
namespace {

constexpr Duration kLongestOutage = 60s;

}  // namespace

Option ServiceChoice::option() {
  return {"--server", &server_, "Be a client of this `muster serve` (default: $MUSTER_SERVER)",
          "URL"};
}

std::unique_ptr<JobService> ServiceChoice::connect() const {
  const std::string url = server_.value_or(setting("MUSTER_SERVER").value_or(""));
  return url.empty() ? make_direct_service() : make_remote_service(url);
}

void JobWatch::refresh() {
  try {
    TrainingJob newer = service_.get(status().id);
    if (newer.status->message != status().message) pacer_.saw_change();
    job_ = std::move(newer);
    answered_at_ = now();
  } catch (const Error& error) {
    if (error.fault() != Fault::Unavailable || now() >= answered_at_ + kLongestOutage) throw;
  }
}

bool JobWatch::wait_for_end(Instant deadline) {
  while (!is_final(status().phase)) {
    if (now() >= deadline) return false;
    sleep_for(pause());
    refresh();
  }
  return true;
}

}  // namespace muster
