#include "reporting/witness.h"

#include <atomic>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "base/quiet_thread.h"

namespace muster::runtime {
namespace {

constexpr std::chrono::milliseconds kInterval{200};
constexpr const char* kAfterCall = "the code after that call";

// The agent keeps one sighting for each process, so only that of its newest Job may speak.
std::atomic<int> newest_ordinal;

}  // namespace

Witness::Witness(const Settings& settings, Diary diary)
    : names_lines_(settings.names_lines),
      diary_(std::move(diary)),
      metrics_link_(settings.agent_socket),
      probe_link_(settings.is_probe ? settings.agent_socket : "") {
  if (!names_lines_) diary_.joined_at = {};
  diary_.place = diary_.joined_at;
  newest_ordinal = diary_.ordinal;
  try {
    if (probe_link_) probe_link_.pass(black_box_.emplace().file());
  } catch (const std::system_error&) {
    probe_link_ = AgentLink("");
  }
  send_sighting();
  if (metrics_link_) thread_ = start_quiet_thread("muster-witness", [this] { keep_sending(); });
}

Witness::~Witness() {
  end(std::nullopt);
  if (thread_.joinable()) thread_.join();
}

void Witness::keep_sending() {
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, kInterval, [this] { return diary_.has_ended; })) {
    send_metrics();
    send_sighting();
  }
}

void Witness::send_metrics() {
  if (!std::exchange(has_unsent_metrics_, false) || !metrics_link_) return;
  const nlohmann::ordered_json message = {
      {"v", 1}, {"rank", diary_.rank}, {"step", *reported_step_}, {"metrics", metrics_}};
  metrics_link_.send(message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void Witness::send_sighting() {
  ++diary_.beat;
  if (probe_link_ && diary_.ordinal == newest_ordinal) probe_link_.send(sighting_line(diary_));
}

void Witness::report(std::int64_t step, const std::map<std::string, double>& metrics) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, value] : metrics) metrics_[name] = value;
  has_unsent_metrics_ = true;
  diary_.steps = step;
  if (!std::exchange(reported_step_, step)) send_metrics();
}

void Witness::move_to(const Place& place, std::string_view doing) {
  const auto now = Clock::now();
  if (const auto stretch = now - std::exchange(moved_at_, now); stretch > longest_stretch_) {
    longest_stretch_ = stretch;
    longest_stretch_at_ = diary_.place;
  }
  if (names_lines_) diary_.place = place;
  diary_.doing = doing;
  if (black_box_) black_box_->note_place(diary_);
}

// With no lines, or within backward, what the rank was doing says more than where it calls from.
void Witness::pass_through(const Place& place) {
  if (names_lines_ && !is_in_backward_) move_to(place, "");
}

void Witness::set_membership(Membership membership) {
  const std::lock_guard lock(mutex_);
  diary_.membership = membership;
  if (names_lines_ && membership == Membership::Joined) move_to(diary_.place, kAfterCall);
  ++diary_.pulse;
  send_sighting();
}

void Witness::mark(std::string_view doing, const Place& place) {
  const std::lock_guard lock(mutex_);
  move_to(place, doing);
  ++diary_.pulse;
}

void Witness::enter(const Call& call, const Place& place) {
  const std::lock_guard lock(mutex_);
  pass_through(place);
  CallEntry& entry = diary_.calls[call.number % Diary::kCallsKept];
  entry = {call, is_in_backward_ ? Place() : diary_.place};
  diary_.entered = call.number;
  ++diary_.pulse;
  if (black_box_) black_box_->note_call(diary_, entry);
}

void Witness::finish(std::uint64_t number) {
  const std::lock_guard lock(mutex_);
  diary_.finished = number;
}

void Witness::begin_wait(std::uint64_t number, const Place& place) {
  const std::lock_guard lock(mutex_);
  pass_through(place);
  diary_.awaited = number;
  wait_began_ = Clock::now();
}

void Witness::end_wait() {
  const std::lock_guard lock(mutex_);
  const auto waited = Clock::now() - wait_began_;
  step_.waited += waited;
  moved_at_ += waited;
  if (names_lines_ && !is_in_backward_) move_to(diary_.place, kAfterCall);
}

void Witness::wrap_model(ModelEntry model) {
  const std::lock_guard lock(mutex_);
  if (!names_lines_) model.place = {};
  model.ordinal = diary_.model ? diary_.model->ordinal + 1 : 1;
  diary_.model = std::move(model);
  send_sighting();
}

void Witness::model_is_built() {
  const std::lock_guard lock(mutex_);
  diary_.model->is_built = true;
  send_sighting();
}

void Witness::begin_backward(const Place& place) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_in_backward_, true)) return;
  move_to(place, "backward");
  backward_began_ = moved_at_;
  waited_before_backward_ = step_.waited;
}

void Witness::end_backward(bool ends_step) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_in_backward_, false)) return;
  move_to(diary_.place, diary_.place.line() != 0 ? kAfterCall : "");
  ++diary_.pulse;
  const auto now = moved_at_;
  step_.in_backward += now - backward_began_ - (step_.waited - waited_before_backward_);
  if (!ends_step) return;
  if (!reported_step_) ++diary_.steps;
  // The first has no beginning that could be told from the start-up.
  if (step_began_ != Clock::time_point()) {
    step_.took = now - step_began_;
    diary_.timings[diary_.steps_timed++ % Diary::kStepsKept] = step_;
    diary_.slowest_place = longest_stretch_at_;
  }
  step_ = {};
  step_began_ = now;
  longest_stretch_ = {};
}

void Witness::raise(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (diary_.raised || diary_.has_ended) return;
  diary_.raised = text;
  send_metrics();
  send_sighting();
}

void Witness::end(std::optional<int> exit_code) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(diary_.has_ended, true)) return;
  diary_.exit_code = exit_code;
  send_metrics();
  send_sighting();
  ended_.notify_all();
}

}  // namespace muster::runtime
