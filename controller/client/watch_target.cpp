#include "controller/client/watch_target.h"

#include "common/command_line.h"
#include "controller/client/connection.h"

namespace muster {
namespace {

// With no trial ended in between.
constexpr int kMostResumptions = 3;

bool is_refusal(const Error& error) {
  return error.kind() != ErrorKind::Unavailable && error.kind() != ErrorKind::System;
}

bool has_better_claim(const Document& job, const Document& sweep, const std::string& reference) {
  if (job.id() == reference) return true;
  if (lookup(job.metadata().labels, kSweepLabel) == sweep.id()) return false;
  const bool is_named = job.metadata().name == reference;
  if (is_named != (sweep.metadata().name == reference)) return is_named;
  return job.submit_time() > sweep.submit_time();
}

}  // namespace

std::optional<Document> sweep_meant(Service& service, const std::string& reference) {
  std::optional<Document> sweep;
  try {
    sweep = service.get(DocumentKind::Sweep, reference);
    if (sweep->id() != reference &&
        has_better_claim(service.get(DocumentKind::Job, reference), *sweep, reference))
      return std::nullopt;
  } catch (const Error& error) {
    if (!sweep && !is_refusal(error)) throw;
  }
  return sweep;
}

Document find_document(Service& service, const std::string& reference) {
  if (auto sweep = sweep_meant(service, reference)) return std::move(*sweep);
  return service.get(DocumentKind::Job, reference);
}

std::vector<Document> visible_sweeps(Service& service) {
  try {
    return service.list(DocumentKind::Sweep);
  } catch (const Error& error) {
    if (!is_refusal(error)) throw;
    return {};
  }
}

void read_to_end(const LogStream& stream, const LineSink& sink,
                 const std::function<void(Duration)>& wait) {
  const bool is_live = sink.live && stream.live_line;
  for (Pacer pacer(sink.live ? 50ms : 250ms);;) {
    if (is_live) sink.live(stream.live_line());
    const auto lines = stream.lines();
    if (!lines) return;
    if (lines->empty()) {
      wait(pacer.pause());
    } else {
      sink.lines(*lines);
      pacer.saw_change();
    }
  }
}

Duration WatchTarget::pause() const {
  if (!document_.is_sweep()) return pacer_.pause();
  const auto trials = document_.sweep().status->trials.size();
  return std::max<Duration>(pacer_.pause(), 50ms + trials / 4 * 1ms);
}

void WatchTarget::refresh() {
  try {
    Document newer = service_.get(document_.kind(), document_.id());
    if (!newer.is_sweep() && newer.message() != document_.message()) pacer_.saw_change();
    document_ = std::move(newer);
    answered_at_ = now();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unavailable || now() >= answered_at_ + kLongestOutage) throw;
  }
  if (resume_with_ && document_.is_sweep() && document_.phase() == Phase::Suspended) resume();
}

void WatchTarget::resume() {
  const SweepStatus& status = *document_.sweep().status;
  resumptions_ = std::exchange(resumed_at_, status.ended) == status.ended ? resumptions_ + 1 : 1;
  if (resumptions_ > kMostResumptions) {
    throw Error(ErrorKind::System,
                formatted("{} does not stay resumed. {}", status.id, status.message),
                "see what its driver printed, in muster.log or slurm.log under " + status.dir);
  }
  print_error(formatted("muster: resuming {}, whose driver has gone\n", status.id));
  document_ = service_.resume(status.id, *resume_with_);
}

bool WatchTarget::wait_for_end(Instant deadline) {
  while (!is_final(document_.phase())) {
    if (now() >= deadline) return false;
    sleep_for(pause());
    refresh();
  }
  return true;
}

}  // namespace muster
