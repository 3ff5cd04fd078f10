#include "worker/leader/recorder.h"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "common/command_line.h"
#include "common/doc/sparse_json.h"
#include "common/http/client.h"
#include "common/http/signature.h"
#include "common/os/background.h"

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

struct Recorder::Waiting {
  std::mutex mutex;
  std::optional<StatusFile::Draft> draft;

  std::optional<StatusFile::Draft> take() {
    const std::lock_guard lock(mutex);
    return std::exchange(draft, std::nullopt);
  }
};

Recorder::Recorder(const LaunchPlan& plan, int launch, std::string token)
    : directory_(JobDirectory(plan.dir).launch(launch)),
      file_(
          std::make_shared<StatusFile>(directory_, (64 << 10) + plan.job.spec.world_size() * 200)),
      waiting_(std::make_shared<Waiting>()) {
  report_.launch = launch;
  if (plan.controller.empty()) return;
  // NOLINTNEXTLINE(modernize-make-shared): clang 16 cannot make an aggregate that way.
  uplink_.reset(new Uplink{make_beast_client(Url::parse(plan.controller), kControllerTimeout),
                           formatted("/v1/jobs/{}/status", plan.id), std::move(token),
                           !plan.job.spec.backend.capabilities().has_job_directory});
  std::thread([uplink = uplink_] { uplink->run(); }).detach();
}

Recorder::~Recorder() = default;

void Recorder::record(const JobStatus& status) { write(status, WriteKind::Progress); }

void Recorder::refresh() {
  if (report_.sequence == 0) return;
  last_offered_.clear();
  record(JobStatus(report_.status));
}

void Recorder::record(const Event& event) {
  post([log = directory_.events(), event] { append_event(log, event); }, event.message.size());
}

void Recorder::record(const AttemptEvidence& evidence) {
  std::string text = to_full_json(evidence);
  text += '\n';
  const std::size_t bytes = text.size();
  post(
      [folder = directory_.rank_log(evidence.attempt, 0).parent_path(), text = std::move(text)] {
        make_directories(folder);
        replace_file(folder / "evidence.json", text);
      },
      bytes);
}

void Recorder::post(std::function<void()> writing, std::size_t bytes) {
  is_status_last_ = false;
  disk_queue().post(
      [writing = std::move(writing)] {
        try {
          writing();
        } catch (const Error& error) {
          print_error("muster-agent: " + explain(error) + "\n");
        }
      },
      bytes);
}

void Recorder::record_outlook(const Outcome& outcome) {
  report_.outlook = outcome;
  write(JobStatus(report_.status), WriteKind::Outlook);
}

void Recorder::record_outcome(const JobStatus& status) {
  record(Event::of_phase(status, wall_clock()));
  write(status, WriteKind::Outcome);
  disk_queue().wait_until_done();
  if (!uplink_) return;
  std::unique_lock lock(uplink_->mutex);
  uplink_->changed.wait_for(lock, kWaitForLastReport,
                            [&] { return uplink_->tried == uplink_->offered; });
}

void Recorder::write(const JobStatus& status, WriteKind kind) {
  report_.status = status;
  const std::int64_t sequence = std::exchange(report_.sequence, 0);
  const bool is_new = std::exchange(last_offered_, to_full_json(report_)) != last_offered_;
  report_.sequence = sequence + (is_new ? 1 : 0);
  if (is_new) {
    if (auto& account = report_.status.time_spent) account->bring_up_to(wall_clock());
    newest_ = to_full_json(report_);
  }
  if (is_new && uplink_) {
    const std::lock_guard lock(uplink_->mutex);
    uplink_->newest = newest_;
    ++uplink_->offered;
    uplink_->changed.notify_all();
  }
  if (is_new || !error().empty() || kind == WriteKind::Outcome) store(kind);
}

void Recorder::store(WriteKind kind) {
  {
    const std::lock_guard lock(waiting_->mutex);
    auto& earlier = waiting_->draft;
    if (earlier) kind = std::min(kind, earlier->kind);
    if (earlier && is_status_last_) {
      earlier = {report_, newest_, kind};
      return;
    }
    earlier.reset();  // It would come before the events that lead up to this one.
  }
  waiting_ = std::make_shared<Waiting>();
  waiting_->draft = {report_, newest_, kind};
  is_status_last_ = true;
  disk_queue().post([file = file_, waiting = waiting_] {
    if (const auto draft = waiting->take()) file->store(*draft);
  });
}

}  // namespace muster
