#pragma once

#include "cli/job_service.h"
#include "cli/output/console.h"

namespace muster {

// What a command follows: a job, or a sweep.
class WatchTarget {
 public:
  virtual ~WatchTarget() = default;

  [[nodiscard]] virtual const char* noun() const = 0;
  [[nodiscard]] virtual const std::string& id() const = 0;
  [[nodiscard]] virtual Phase phase() const = 0;
  [[nodiscard]] virtual const std::string& message() const = 0;
  [[nodiscard]] virtual Duration grace_period() const = 0;
  [[nodiscard]] virtual Value document() const = 0;
  // How it ended, or why it waits. It leaves out what show_news() has shown.
  [[nodiscard]] virtual std::string explanation() const = 0;
  virtual void show_news(Console& console) = 0;

  // Until it is worth asking again.
  [[nodiscard]] virtual Duration pause() const = 0;
  // It sits out a server's restart.
  virtual void refresh() = 0;
  // From now on, a sweep that is found Suspended is resumed.
  virtual void keep_going(const std::optional<Foreground>& /*foreground*/) {}
  virtual void cancel(bool force) = 0;
  // For another thread, while this one refreshes.
  [[nodiscard]] virtual std::function<void(const LogSink&)> log_follower() const = 0;

  // Returns false at the deadline.
  bool wait_for_end(Instant deadline = Instant::max());
};

std::unique_ptr<WatchTarget> follow(JobService& service, TrainingJob job);
std::unique_ptr<WatchTarget> follow(JobService& service, Sweep sweep);
std::unique_ptr<WatchTarget> start(JobService& service, const Loaded& loaded,
                                   const std::optional<Foreground>& foreground,
                                   const std::string& report_to);
std::unique_ptr<WatchTarget> find_watch_target(JobService& service, const std::string& reference);

// The sweep that `reference` stands for, unless a job has a better claim to it.
std::optional<Sweep> sweep_meant(JobService& service, const std::string& reference);

}  // namespace muster
