#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "reporting/agent_link.h"
#include "reporting/black_box.h"
#include "reporting/rank_state.h"

namespace muster::runtime {

// Keeps a rank's agent informed: of its metrics, and of what the probe tells of a Python rank, so
// that both get the same verdicts. Any thread may call it, and it never waits for the agent.
class ProbeReporter {
 public:
  struct Settings {
    std::string agent_socket;
    bool is_probe = false;  // Or else it sends only metrics.
    bool names_lines = true;
  };

  ProbeReporter(const Settings& settings, RankState state);
  ProbeReporter(const ProbeReporter&) = delete;
  ProbeReporter& operator=(const ProbeReporter&) = delete;
  ~ProbeReporter();

  void report(std::int64_t step, const std::map<std::string, double>& metrics);

  void set_membership(Membership membership);
  void mark(std::string_view doing, const Place& place);
  // Within backward, a call has no place of its own.
  void enter(const Call& call, const Place& place);
  void finish(std::uint64_t number);
  void begin_wait(std::uint64_t number, const Place& place);
  void end_wait();

  void wrap_model(ModelEntry model);
  void model_is_built();
  void begin_backward(const Place& place);
  void end_backward(bool ends_step);

  // The first counts.
  void raise(const std::string& text);
  void end(std::optional<int> exit_code);

 private:
  using Clock = std::chrono::steady_clock;

  void move_to(const Place& place, std::string_view doing);
  void pass_through(const Place& place);
  void send_metrics();
  void send_snapshot();
  void keep_sending();

  std::mutex mutex_;
  const bool names_lines_;
  RankState state_;
  AgentLink metrics_link_, probe_link_;
  std::optional<BlackBox> black_box_;

  std::map<std::string, double> metrics_;
  std::optional<std::int64_t> reported_step_;
  bool has_unsent_metrics_ = false;

  StepEntry step_;
  Clock::time_point step_began_, moved_at_, wait_began_, backward_began_;
  Clock::duration longest_stretch_{};
  Place longest_stretch_at_;
  std::chrono::duration<double> waited_before_backward_{};
  bool is_in_backward_ = false;

  std::condition_variable ended_;
  std::thread thread_;
};

}  // namespace muster::runtime
