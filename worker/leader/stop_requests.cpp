#include "worker/leader/stop_requests.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "common/process.h"

namespace muster {
namespace {

// A path that is missing proves nothing: the folder may have moved, or its mount may be away.
bool is_deleted(const Fd& folder) {
  struct stat about {};
  return fstat(folder.get(), &about) == 0 && about.st_nlink == 0;
}

}  // namespace

StopRequests::StopRequests(JobDirectory job, Fd lifeline, Duration look_every)
    : job_(std::move(job)),
      directory_(open(job_.path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
      lifeline_(std::move(lifeline)),
      signals_({SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGCONT}),
      look_every_(look_every) {}

void StopRequests::watch(Poller& poller) {
  poller.watch(signals_.fd(), [] {});
  poller.watch(lifeline_.get(), [this] {
    add({"Cancelled, because its `muster run` was killed.", true});
    lifeline_.close();
  });
}

const std::optional<StopRequest>& StopRequests::check() {
  for (const int signal : signals_.take()) {
    resumed_ |= signal == SIGCONT;
    if (signal != SIGCHLD && signal != SIGCONT)
      add({formatted("Cancelled by {} to its leader.", signal_name(signal)), false, true});
  }
  // A file, unlike a signal, reaches the leader from any machine that shares the directory. It
  // may also explain a signal, as when `muster cancel` has run scancel.
  const bool unexplained =
      request_ && request_->by_signal && !std::exchange(looked_after_signal_, true);
  if (now() >= next_look_ || unexplained) {
    next_look_ = now() + look_every_;
    list_directory(job_.path());  // Or NFS would remember for a minute that the file is not there.
    // Nobody could see or cancel the job any more, and it would keep its GPUs.
    if (is_deleted(directory_) && !path_exists(job_.path()))
      add({"Cancelled, because its directory was deleted."});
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
  if (request_ && (!request_->by_signal || request.by_signal)) {
    request_->force |= request.force;
  } else {
    request_ = std::move(request);
  }
}

}  // namespace muster
