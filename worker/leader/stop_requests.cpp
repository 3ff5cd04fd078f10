#include "worker/leader/stop_requests.h"

#include <csignal>

#include "common/process.h"

namespace muster {
namespace {

// A file, unlike a signal, reaches the leader from any machine that shares the directory.
constexpr Duration kLookEvery = 100ms;

}  // namespace

StopRequests::StopRequests(JobDirectory job, Fd lifeline)
    : job_(std::move(job)),
      lifeline_(std::move(lifeline)),
      signals_({SIGCHLD, SIGTERM, SIGINT, SIGHUP}) {}

void StopRequests::watch(Poller& poller) {
  poller.watch(signals_.fd(), [] {});
  poller.watch(lifeline_.get(), [this] {
    add({"Cancelled, because its `muster run` was killed.", true});
    lifeline_.close();
  });
}

const std::optional<StopRequest>& StopRequests::check() {
  for (const int signal : signals_.take()) {
    if (signal != SIGCHLD) add({formatted("Cancelled by {} to its leader.", signal_name(signal))});
  }
  if (now() >= next_look_) {
    next_look_ = now() + kLookEvery;
    try {
      if (const auto request = read_record<CancelRequest>(job_.cancel_request())) {
        add({"Cancelled on request.", request->force});
      }
    } catch (const Error&) {
      // A file system that falters is no request to stop.
    }
  }
  return request_;
}

void StopRequests::add(StopRequest request) {
  if (request_) {
    request_->force |= request.force;
  } else {
    request_ = std::move(request);
  }
}

}  // namespace muster
