#include "reporting/probe_reporter.h"

#include <atomic>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "base/quiet_thread.h"

namespace muster::runtime {
namespace {

constexpr std::chrono::milliseconds kInterval{200};
constexpr const char* kAfterCall = "the code after that call";

// The agent keeps one snapshot for each process, so only that of its newest Job may speak.
std::atomic<int> newest_ordinal;

}  // namespace

ProbeReporter::ProbeReporter(const Settings& settings, RankState state)
    : names_lines_(settings.names_lines),
      state_(std::move(state)),
      metrics_link_(settings.agent_socket),
      probe_link_(settings.is_probe ? settings.agent_socket : "") {
  if (!names_lines_) state_.joined_at = {};
  state_.place = state_.joined_at;
  newest_ordinal = state_.ordinal;
  try {
    if (probe_link_) probe_link_.pass(black_box_.emplace().file());
  } catch (const std::system_error&) {
    probe_link_ = AgentLink("");
  }
  send_snapshot();
  if (metrics_link_) thread_ = start_quiet_thread("muster-witness", [this] { keep_sending(); });
}

ProbeReporter::~ProbeReporter() {
  end(std::nullopt);
  if (thread_.joinable()) thread_.join();
}

void ProbeReporter::keep_sending() {
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, kInterval, [this] { return state_.has_ended; })) {
    send_metrics();
    send_snapshot();
  }
}

void ProbeReporter::send_metrics() {
  if (!std::exchange(has_unsent_metrics_, false) || !metrics_link_) return;
  const nlohmann::ordered_json message = {
      {"v", 1}, {"rank", state_.rank}, {"step", *reported_step_}, {"metrics", metrics_}};
  metrics_link_.send(message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void ProbeReporter::send_snapshot() {
  ++state_.beat;
  if (probe_link_ && state_.ordinal == newest_ordinal) probe_link_.send(snapshot_line(state_));
}

void ProbeReporter::report(std::int64_t step, const std::map<std::string, double>& metrics) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, value] : metrics) metrics_[name] = value;
  has_unsent_metrics_ = true;
  state_.steps = step;
  if (!std::exchange(reported_step_, step)) send_metrics();
}

void ProbeReporter::move_to(const Place& place, std::string_view doing) {
  const auto now = Clock::now();
  if (const auto stretch = now - std::exchange(moved_at_, now); stretch > longest_stretch_) {
    longest_stretch_ = stretch;
    longest_stretch_at_ = state_.place;
  }
  if (names_lines_) state_.place = place;
  state_.doing = doing;
  if (black_box_) black_box_->note_place(state_);
}

// With no lines, or within backward, what the rank was doing says more than where it calls from.
void ProbeReporter::pass_through(const Place& place) {
  if (names_lines_ && !is_in_backward_) move_to(place, "");
}

void ProbeReporter::set_membership(Membership membership) {
  const std::lock_guard lock(mutex_);
  state_.membership = membership;
  if (names_lines_ && membership == Membership::Joined) move_to(state_.place, kAfterCall);
  ++state_.pulse;
  send_snapshot();
}

void ProbeReporter::mark(std::string_view doing, const Place& place) {
  const std::lock_guard lock(mutex_);
  move_to(place, doing);
  ++state_.pulse;
}

void ProbeReporter::enter(const Call& call, const Place& place) {
  const std::lock_guard lock(mutex_);
  pass_through(place);
  CallEntry& entry = state_.calls[call.number % RankState::kCallsKept];
  entry = {call, is_in_backward_ ? Place() : state_.place};
  state_.entered = call.number;
  ++state_.pulse;
  if (black_box_) black_box_->note_call(state_, entry);
}

void ProbeReporter::finish(std::uint64_t number) {
  const std::lock_guard lock(mutex_);
  state_.finished = number;
}

void ProbeReporter::begin_wait(std::uint64_t number, const Place& place) {
  const std::lock_guard lock(mutex_);
  pass_through(place);
  state_.awaited = number;
  wait_began_ = Clock::now();
}

void ProbeReporter::end_wait() {
  const std::lock_guard lock(mutex_);
  const auto waited = Clock::now() - wait_began_;
  step_.waited += waited;
  moved_at_ += waited;
  if (names_lines_ && !is_in_backward_) move_to(state_.place, kAfterCall);
}

void ProbeReporter::wrap_model(ModelEntry model) {
  const std::lock_guard lock(mutex_);
  if (!names_lines_) model.place = {};
  model.ordinal = state_.model ? state_.model->ordinal + 1 : 1;
  state_.model = std::move(model);
  send_snapshot();
}

void ProbeReporter::model_is_built() {
  const std::lock_guard lock(mutex_);
  state_.model->is_built = true;
  send_snapshot();
}

void ProbeReporter::begin_backward(const Place& place) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_in_backward_, true)) return;
  move_to(place, "backward");
  backward_began_ = moved_at_;
  waited_before_backward_ = step_.waited;
}

void ProbeReporter::end_backward(bool ends_step) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_in_backward_, false)) return;
  move_to(state_.place, state_.place.line() != 0 ? kAfterCall : "");
  ++state_.pulse;
  const auto now = moved_at_;
  step_.in_backward += now - backward_began_ - (step_.waited - waited_before_backward_);
  if (!ends_step) return;
  if (!reported_step_) ++state_.steps;
  // The first has no beginning that could be told from the start-up.
  if (step_began_ != Clock::time_point()) {
    step_.took = now - step_began_;
    state_.timings[state_.steps_timed++ % RankState::kStepsKept] = step_;
    state_.slowest_place = longest_stretch_at_;
  }
  step_ = {};
  step_began_ = now;
  longest_stretch_ = {};
}

void ProbeReporter::raise(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (state_.raised || state_.has_ended) return;
  state_.raised = text;
  send_metrics();
  send_snapshot();
}

void ProbeReporter::end(std::optional<int> exit_code) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(state_.has_ended, true)) return;
  state_.exit_code = exit_code;
  send_metrics();
  send_snapshot();
  ended_.notify_all();
}

}  // namespace muster::runtime
