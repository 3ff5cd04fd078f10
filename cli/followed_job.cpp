#include <set>

#include "backends/backend.h"
#include "cli/output/views.h"
#include "cli/watch_target.h"

namespace muster {
namespace {

class FollowedJob : public WatchTarget {
 public:
  FollowedJob(JobService& service, TrainingJob job) : service_(service), job_(std::move(job)) {}

  [[nodiscard]] const char* noun() const override { return "job"; }
  [[nodiscard]] const std::string& id() const override { return job_.status->id; }
  [[nodiscard]] Phase phase() const override { return job_.status->phase; }
  [[nodiscard]] const std::string& message() const override { return job_.status->message; }
  [[nodiscard]] Duration grace_period() const override {
    return job_.spec.failure_policy.grace_period;
  }
  [[nodiscard]] Value document() const override { return encode(job_); }
  [[nodiscard]] Duration pause() const override { return pacer_.pause(); }

  [[nodiscard]] std::string explanation() const override {
    JobStatus status = *job_.status;
    if (!shown_warnings_.empty()) status.warnings.clear();
    return muster::explanation(status, wall_clock());
  }

  void show_news(Console& console) override {
    const JobStatus& status = *job_.status;
    // A wait that is over in a moment is not worth a line.
    const bool waits = (status.phase == Phase::Pending || status.phase == Phase::Starting) &&
                       now() >= quiet_until_;
    if (waits && std::exchange(shown_wait_, status.message) != status.message) {
      console.say(formatted("muster: {}\n", printable(status.message)));
    }
    const auto lost = status.message.find(kOutOfTouch);
    if (is_out_of_touch_ != (lost != std::string::npos)) {
      is_out_of_touch_ = !is_out_of_touch_;
      console.say(formatted("muster: {}\n", is_out_of_touch_
                                                ? printable(status.message.substr(lost))
                                                : "In touch again."));
    }
    for (const auto& attempt : status.attempts) {
      if (!attempt.verdict || attempt.number <= shown_attempt_) continue;
      shown_attempt_ = attempt.number;
      console.say(formatted("muster: attempt {}: {}\n", attempt.number,
                            printable(attempt.verdict->message)));
    }
    if (!status.attempts.empty() && status.attempts.back().warm == false &&
        std::exchange(shown_why_cold_, status.attempts.back().why_cold) != shown_why_cold_) {
      console.say(formatted("muster: restarted cold: {}\n", printable(shown_why_cold_)));
    }
    for (const Verdict& warning : status.warnings) show(warning, console);
    if (!is_final(status.phase)) console.show_progress(progress_line(status, wall_clock()));
  }

  void refresh() override {
    sit_out_outage(answered_at_, [this] {
      TrainingJob newer = service_.get(id());
      if (newer.status->message != message()) pacer_.saw_change();
      job_ = std::move(newer);
    });
  }

  void cancel(bool force) override { job_ = service_.cancel(std::string(id()), force); }

  [[nodiscard]] std::function<void(const LogSink&)> log_follower() const override {
    return [&service = service_, id = id()](const LogSink& sink) {
      service.logs(id, {.follow = true}, sink);
    };
  }

 private:
  // A warning is shown once, and so is its end.
  void show(const Verdict& warning, Console& console) {
    const std::string key = formatted("{} {} {}", name_of(warning.reason), warning.location,
                                      warning.location.empty() ? warning.message : "");
    if (shown_warnings_.insert(key).second) console.say("muster: " + warning_text(warning));
    if (warning.over == true && !is_final(phase()) &&
        shown_warnings_.insert("over " + key).second) {
      console.say(formatted("muster: that is over ({}{})\n", name_of(warning.reason),
                            warning.location.empty() ? "" : " at " + printable(warning.location)));
    }
  }

  JobService& service_;
  TrainingJob job_;
  Pacer pacer_;
  Instant answered_at_ = now(), quiet_until_ = now() + 1s;
  std::string shown_wait_, shown_why_cold_;
  int shown_attempt_ = 0;
  std::set<std::string> shown_warnings_;
  bool is_out_of_touch_ = false;
};

}  // namespace

std::unique_ptr<WatchTarget> follow(JobService& service, TrainingJob job) {
  return std::make_unique<FollowedJob>(service, std::move(job));
}

}  // namespace muster
