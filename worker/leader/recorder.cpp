#include "worker/leader/recorder.h"

#include <condition_variable>
#include <thread>

#include "common/command_line.h"
#include "common/http/client.h"
#include "common/http/signature.h"

namespace muster {
namespace {

constexpr Duration kControllerTimeout = 5s;
constexpr Duration kLongestRetryPause = 10s;
constexpr Duration kRepeatEvery = 8s;
constexpr Duration kWaitForLastReport = 1s;

}  // namespace

// Sends the newest report until the controller has it, so an outage is caught up on by itself.
struct Recorder::Uplink {
  std::unique_ptr<HttpClient> client;
  std::string target;
  std::string token;
  bool repeats;  // An operator keeps reports in memory, and takes silence for a sign.

  std::mutex mutex = {};
  std::condition_variable changed = {};
  std::string newest = {};
  std::int64_t offered = 0, tried = 0;

  bool put(std::string body) {
    HttpRequest request{"PUT", target, {{"content-type", "application/json"}}, std::move(body)};
    sign(request, token);
    try {
      return client->send(request).status < 500;  // A refusal would only be repeated.
    } catch (const Error&) {
      return false;
    }
  }

  [[noreturn]] void run() {
    std::unique_lock lock(mutex);
    Duration pause = 0s, backoff = 0s;
    for (;;) {
      const auto has_news = [&] { return offered > tried; };
      if (pause == 0s) {
        changed.wait(lock, has_news);
      } else {
        changed.wait_for(lock, pause, has_news);
      }
      const std::int64_t sending = offered;
      std::string body = newest;
      lock.unlock();
      const bool delivered = put(std::move(body));
      lock.lock();
      tried = sending;
      backoff = delivered ? 0s : std::clamp<Duration>(backoff * 2, 250ms, kLongestRetryPause);
      pause = delivered && repeats ? kRepeatEvery : backoff;
      changed.notify_all();
    }
  }
};

Recorder::Recorder(const LaunchPlan& plan, int launch, std::string token)
    : directory_(JobDirectory(plan.dir).launch(launch)) {
  report_.launch = launch;
  if (plan.controller.empty()) return;
  uplink_.reset(new Uplink{make_beast_client(Url::parse(plan.controller), kControllerTimeout),
                           formatted("/v1/jobs/{}/status", plan.id), std::move(token),
                           plan.job.spec.backend == BackendKind::Kubernetes});
  std::thread([uplink = uplink_] { uplink->run(); }).detach();
}

Recorder::~Recorder() = default;

void Recorder::record(const JobStatus& status) { write(status, Sync::No); }

void Recorder::record(const Event& event) {
  try {
    append_event(directory_.events(), event);
  } catch (const Error& error) {
    print_error("muster-agent: " + explain(error) + "\n");
  }
}

void Recorder::record(const AttemptEvidence& evidence) {
  try {
    const fs::path folder = directory_.rank_log(evidence.attempt, 0).parent_path();
    make_directories(folder);
    write_record(folder / "evidence.json", evidence);
  } catch (const Error& error) {
    print_error("muster-agent: " + explain(error) + "\n");
  }
}

void Recorder::foresee(const Ending& ending) {
  report_.outlook = ending;
  write(JobStatus(report_.status), Sync::Yes);
}

void Recorder::record_ending(const JobStatus& status) {
  record(Event::of_phase(status, wall_clock()));
  write(status, Sync::Yes);
  if (!uplink_) return;
  std::unique_lock lock(uplink_->mutex);
  uplink_->changed.wait_for(lock, kWaitForLastReport,
                            [&] { return uplink_->tried == uplink_->offered; });
}

void Recorder::write(const JobStatus& status, Sync sync) {
  report_.status = status;
  if (to_json(report_) == last_written_) return;
  ++report_.sequence;
  last_written_ = to_json(report_);
  if (uplink_) {
    const std::lock_guard lock(uplink_->mutex);
    uplink_->newest = last_written_;
    ++uplink_->offered;
    uplink_->changed.notify_all();
  }
  try {
    replace_file(directory_.report(), last_written_ + "\n", sync);
  } catch (const Error& error) {
    print_error("muster-agent: " + explain(error) + "\n");
    last_written_.clear();
  }
}

}  // namespace muster
