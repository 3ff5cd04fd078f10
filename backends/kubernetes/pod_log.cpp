#include "backends/kubernetes/pod_log.h"

#include "backends/kubernetes/log_keeping.h"

namespace muster {
namespace {

// A followed log is opened again after this much silence, which may be a connection's death.
constexpr Duration kLongestSilence = 30s;
// For what is still on its way from a pod that has gone.
constexpr Duration kLastWordsTake = 2s;
constexpr Duration kReopenAfter = 300ms;
constexpr int kMostFailures = 4;

bool is_readable(const PodState* pod) {
  return pod != nullptr && pod->worker != PodState::Worker::Waiting && !pod->unreachable_since;
}

}  // namespace

PodLog::PodLog(Source source, const LogQuery& query)
    : source_(std::move(source)),
      follow_(query.follow),
      cursor_(source_.launch, source_.node, query) {}

std::optional<std::string> PodLog::next(const Sight& sight) {
  if (is_done_) return std::nullopt;
  if (reading_) return cursor_.has_gap() ? cross_gap() : read(sight);
  if (!is_readable(sight.pod)) return sight.may_wait ? "" : give_up(sight);
  if (now() >= retry_at_) open(*sight.pod);
  return "";
}

void PodLog::open(const PodState& pod) {
  Query query = cursor_.begin();
  query["container"] = kWorkerContainer;
  had_ended_ = pod.worker == PodState::Worker::Ended;
  if (follow_ && !had_ended_) query["follow"] = "true";
  const std::string target =
      kPods.path(source_.name_space, pod.name) + "/log?" + encode_form(query);
  heard_at_ = now();
  reading_ = std::make_unique<TextChannel>();
  reading_->start([api = source_.api, target](const TextChannel::Write& write) {
    api->stream(target, write, kLongestSilence);
  });
}

std::string PodLog::read(const Sight& sight) {
  std::optional<std::string> piece;
  try {
    piece = reading_->take();
  } catch (const Error& error) {
    const auto* refusal = dynamic_cast<const ApiError*>(&error);
    if (refusal != nullptr && refusal->code() == 403) {
      is_done_ = true;
      return cursor_.note_loss(error.what());
    }
    return after_reading(sight, error.what());
  }
  if (!piece) return after_reading(sight, shorten(printable(cursor_.leftover()), 200));
  if (!piece->empty()) {
    heard_at_ = now();
    std::string lines = cursor_.add(*piece);
    if (!lines.empty()) failures_ = 0;
    return lines;
  }
  if (!is_readable(sight.pod) && now() > heard_at_ + kLastWordsTake) reading_.reset();
  return "";
}

std::string PodLog::cross_gap() {
  const auto kept = find_kept();
  return kept && cursor_.reaches_gap(*kept) ? finish_from(*kept) : cursor_.pass_gap();
}

// A followed log also ends with no error when its kubelet or the API server goes away.
std::string PodLog::after_reading(const Sight& sight, const std::string& trouble) {
  reading_.reset();
  retry_at_ = now() + kReopenAfter;
  const bool is_last = had_ended_ || !follow_;
  is_done_ = is_last && trouble.empty() && cursor_.is_joined();
  if (is_done_) return "";
  if (const auto kept = find_kept()) return finish_from(*kept);
  if (is_last && trouble.empty()) {
    is_done_ = true;
    return cursor_.pass_gap();
  }
  is_done_ = !trouble.empty() && ++failures_ >= kMostFailures && (is_last || sight.job_is_over);
  if (is_done_) return cursor_.note_loss(trouble);
  retry_at_ += kReopenAfter * std::min(failures_, kMostFailures);
  return "";
}

std::string PodLog::give_up(const Sight& sight) {
  if (const auto kept = find_kept()) return finish_from(*kept);
  is_done_ = true;
  const PodState* pod = sight.pod;
  const bool has_not_started = pod != nullptr && pod->worker == PodState::Worker::Waiting &&
                               !pod->finished && !pod->deleted_at;
  if (!cursor_.has_read() && (!sight.had_ranks || has_not_started)) return "";
  return cursor_.note_loss(formatted(
      "{}, and {}.",
      pod != nullptr && pod->unreachable_since ? "its node does not answer" : "its pod is gone",
      is_kept_hidden_ ? "you may not get the ConfigMap that keeps a copy" : "no copy was kept"));
}

std::optional<KeptLog> PodLog::find_kept() {
  std::optional<Value> found;
  try {
    found = source_.api->get(kConfigMaps.path(
        source_.name_space, kept_log_name(source_.id, source_.launch, source_.node)));
  } catch (const ApiError& error) {
    if (error.code() != 403) throw;
    is_kept_hidden_ = true;
  }
  return found ? std::optional(read_kept_log(*found)) : std::nullopt;
}

std::string PodLog::finish_from(const KeptLog& kept) {
  reading_.reset();
  is_done_ = true;
  return cursor_.rest_of(kept);
}

}  // namespace muster
