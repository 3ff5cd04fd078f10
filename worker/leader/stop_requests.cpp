#include "worker/leader/stop_requests.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "common/os/process.h"

namespace muster {
namespace {

constexpr Duration kTimeToLook = 1s;
// A job that was cancelled while it was queued should start nothing.
constexpr Duration kTimeForFirstLook = 1min;

// A path that is missing proves nothing: the folder may have moved, or its mount may be away.
bool is_deleted(const Fd& folder) {
  struct stat about {};
  return fstat(folder.get(), &about) == 0 && about.st_nlink == 0;
}

// A file, unlike a signal, reaches the leader from any machine that shares the directory.
std::optional<StopRequest> request_in(const JobDirectory& job, const Fd& folder) {
  list_directory(job.path());  // Or NFS would remember for a minute that the file is not there.
  // Nobody could see or cancel the job any more, and it would keep its GPUs.
  if (is_deleted(folder) && !path_exists(job.path()))
    return StopRequest{"Cancelled, because its directory was deleted."};
  try {
    if (const auto request = read_record<CancelRequest>(job.cancel_request()))
      return StopRequest{"Cancelled on request.", request->force};
  } catch (const Error&) {
    // A file system that falters is no request to stop.
  }
  return std::nullopt;
}

std::function<void()> look_at(const JobDirectory& job,
                              std::shared_ptr<Mailbox<StopRequest>> found) {
  auto folder = std::make_shared<Fd>(open(job.path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  return [job, folder = std::move(folder), found = std::move(found)] {
    if (auto request = request_in(job, *folder)) found->post(std::move(*request));
  };
}

}  // namespace

StopRequests::StopRequests(const JobDirectory& job, Fd lifeline, Duration look_every)
    : lifeline_(std::move(lifeline)),
      signals_({SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGCONT}),
      look_every_(look_every),
      found_(std::make_shared<Mailbox<StopRequest>>()),
      looking_(look_every, look_at(job, found_)) {
  looking_.run_now(kTimeForFirstLook);
}

void StopRequests::watch(Poller& poller) {
  poller.watch(signals_.fd(), [] {});
  poller.watch(found_->fd(), [] {});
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
  // A request may explain a signal, as when `muster cancel` has run scancel.
  if (request_ && request_->by_signal && !std::exchange(looked_after_signal_, true))
    looking_.run_now(kTimeToLook);
  for (StopRequest& request : found_->take()) add(std::move(request));
  return request_;
}

const std::optional<StopRequest>& StopRequests::check_afresh() {
  looking_.run_now(kTimeToLook);
  return check();
}

void StopRequests::add(StopRequest request) {
  if (request_ && (!request_->by_signal || request.by_signal)) {
    request_->force |= request.force;
  } else {
    request_ = std::move(request);
  }
}

}  // namespace muster
