#include "worker/agent/report_counter.h"

namespace muster {
namespace {

constexpr std::size_t kMostRemembered = 4096;
// Ranks leave a collective together, and so print together.
constexpr Duration kOneBurst = 200ms;

// Nothing if `point` lacks what `other` has.
std::optional<bool> is_beyond(const TrainingPoint& point, const TrainingPoint& other) {
  if (!other.is_known() || (other.epoch && !point.epoch)) return std::nullopt;
  if (other.epoch && *point.epoch != *other.epoch) return *point.epoch > *other.epoch;
  if (!other.step) return false;
  return point.step ? std::optional(*point.step > *other.step) : std::nullopt;
}

}  // namespace

ReportCounter::ReportCounter(MetricsSpec spec, Values earlier)
    : spec_(std::move(spec)),
      score_(spec_.score_so_far),
      values_(earlier),
      unrepeated_(std::move(earlier)) {
  if (!score_) return;
  score_->diverged = false;
  doubtful_from_restarts_ = score_->may_repeat.value_or(0);
  if (score_->reports > 0) to_catch_up_with_ = score_;
}

Score& ReportCounter::open_score() { return score_ ? *score_ : score_.emplace(); }

void ReportCounter::add_not_finite() {
  open_score().diverged = true;
  if (spec_.objective->take == Take::Last) score_->value.reset();
}

void ReportCounter::add_unreadable(const std::string& text) {
  if (open_score().unreadable.empty()) score_->unreadable = text;
}

// As in "New best: val_loss=0.31", or by a second logger.
bool ReportCounter::is_quoted(const Mention& mention) const {
  const auto first = wordings_.find(mention.value);
  if (first == wordings_.end() || first->second == mention.wording || !last_counted_) return false;
  if (mention.has_own_point && is_beyond(mention.point, last_counted_->point) == true) return false;
  const auto says = [&](const char* word) { return contains(lowercase(mention.wording), word); };
  return mention.value == last_counted_->value || says("best") || says("lowest") || says("highest");
}

bool ReportCounter::repeats_an_earlier_attempt(const Mention& mention) {
  if (!to_catch_up_with_) return false;
  const auto is_new = is_beyond(mention.point, to_catch_up_with_->point.value_or(TrainingPoint{}));
  if (is_new == true) to_catch_up_with_.reset();
  if (is_new) return !*is_new;
  doubtful_from_restarts_ = to_catch_up_with_->reports;
  return !unrepeated_.extract(mention.value).empty();
}

bool ReportCounter::repeats_another_rank(const Mention& mention) {
  if (mention.speakers == 1 || !last_counted_) return false;
  const auto is_later = mention.has_own_point && last_counted_->has_own_point
                            ? is_beyond(mention.point, last_counted_->point)
                            : std::nullopt;
  const bool is_alike = is_later ? !*is_later : mention.time < last_counted_->time + kOneBurst;
  // Those that it has not heard from yet may be several reports behind.
  return is_alike && copies_of_last_++ < (is_later ? INT32_MAX : mention.speakers - 1);
}

void ReportCounter::add(const Mention& mention) {
  if (is_quoted(mention)) return;
  if (wordings_.size() < kMostRemembered) wordings_.emplace(mention.value, mention.wording);
  const bool is_shared = mention.speakers > 1 && !mention.has_own_point;
  shared_mentions_ += is_shared ? 1 : 0;
  const bool is_new = !repeats_another_rank(mention) && !repeats_an_earlier_attempt(mention);
  Score& score = open_score();
  if (!score.value || spec_.objective->take == Take::Last ||
      spec_.objective->prefers(mention.value, *score.value))
    score.value = mention.value;
  if (is_new && score.reports < INT32_MAX) {
    score.count_report(spec_.milestones);
    // One from another line may be a setting, as `epoch=10` is, until it is seen to move.
    is_point_moving_ |= last_counted_ && is_beyond(mention.point, last_counted_->point) == true;
    score.point =
        mention.has_own_point || is_point_moving_ ? std::optional(mention.point) : std::nullopt;
    if (values_.size() < kMostRemembered) values_.insert(mention.value);
    last_counted_ = mention;
    copies_of_last_ = 0;
    shared_counted_ += is_shared ? 1 : 0;
  }
  const int surely_apart = (shared_mentions_ + mention.speakers - 1) / mention.speakers;
  const int doubtful = doubtful_from_restarts_ + std::max(0, shared_counted_ - surely_apart);
  score.may_repeat = doubtful > 0 ? std::optional(doubtful) : std::nullopt;
}

}  // namespace muster
