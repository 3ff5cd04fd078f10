#include "cli/output/sweep_views.h"
#include "cli/watch_target.h"

namespace muster {
namespace {

// With no trial ended in between.
constexpr int kMostResumptions = 3;

class FollowedSweep : public WatchTarget {
 public:
  FollowedSweep(JobService& service, Sweep sweep) : service_(service), sweep_(std::move(sweep)) {}

  [[nodiscard]] const char* noun() const override { return "sweep"; }
  [[nodiscard]] const std::string& id() const override { return status().id; }
  [[nodiscard]] Phase phase() const override { return status().phase; }
  [[nodiscard]] const std::string& message() const override { return status().message; }
  [[nodiscard]] Duration grace_period() const override {
    return sweep_.spec.job.failure_policy.grace_period;
  }
  [[nodiscard]] Value document() const override { return encode(sweep_); }
  [[nodiscard]] std::string explanation() const override {
    return sweep_explanation(sweep_, wall_clock());
  }
  [[nodiscard]] Duration pause() const override {
    return std::max<Duration>(pacer_.pause(), 50ms + status().trials.size() / 4 * 1ms);
  }

  void show_news(Console& console) override {
    if (phase() == Phase::Pending && now() >= quiet_until_ &&
        std::exchange(shown_wait_, message()) != message())
      console.say(formatted("muster: {}\n", printable(message())));
    std::string lines;
    for (const Trial& trial : status().trials) {
      if (!trial.start_time && !trial.has_ended()) continue;
      const std::string state = trial.id + (trial.has_ended() ? " ended" : "");
      if (std::exchange(shown_[trial.number], state) != state)
        lines += "muster: " + trial_line(sweep_.spec, trial);
    }
    if (!lines.empty()) console.say(lines);
    if (!is_final(phase())) console.show_progress(printable(message()));
  }

  void refresh() override {
    sit_out_outage(answered_at_, [this] { sweep_ = service_.get_sweep(id()); });
    if (!keeps_going_ || phase() != Phase::Suspended) return;
    resumptions_ =
        std::exchange(resumed_at_, status().ended) == status().ended ? resumptions_ + 1 : 1;
    if (resumptions_ > kMostResumptions) {
      throw Error(ErrorKind::System, formatted("{} does not stay resumed. {}", id(), message()),
                  "see what its driver printed, in muster.log or slurm.log under " + status().dir);
    }
    print_error(formatted("muster: resuming {}, whose driver has gone\n", id()));
    sweep_ = service_.resume_sweep(id(), foreground_);
  }

  void keep_going(const std::optional<Foreground>& foreground) override {
    keeps_going_ = true;
    foreground_ = foreground;
  }

  void cancel(bool force) override { sweep_ = service_.cancel_sweep(id(), force); }

  [[nodiscard]] std::function<void(const LogSink&)> log_follower() const override {
    return [&service = service_, id = id()](const LogSink& sink) {
      service.sweep_logs(id, {.follow = true}, sink);
    };
  }

 private:
  [[nodiscard]] const SweepStatus& status() const { return *sweep_.status; }

  JobService& service_;
  Sweep sweep_;
  Pacer pacer_;
  Instant answered_at_ = now(), quiet_until_ = now() + 1s;
  std::map<int, std::string> shown_;
  std::string shown_wait_, resumed_at_;
  bool keeps_going_ = false;
  int resumptions_ = 0;
  std::optional<Foreground> foreground_;
};

}  // namespace

std::unique_ptr<WatchTarget> follow(JobService& service, Sweep sweep) {
  return std::make_unique<FollowedSweep>(service, std::move(sweep));
}

}  // namespace muster
