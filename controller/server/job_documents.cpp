#include "controller/server/job_documents.h"

#include <algorithm>

namespace muster {
namespace {

constexpr std::size_t kMostRemembered = 64 << 20;

}  // namespace

std::string JobDocuments::get(const std::string& id) {
  std::shared_ptr<const Remembered> known;
  if (const std::lock_guard lock(mutex_); ended_.contains(id)) known = ended_[id];
  if (known && std::ranges::equal(known->sources.paths, known->sources.stamps, {}, FileStamp::of))
    return known->document;

  // Taken before the files are read, so that a change in between is noticed the next time.
  const JobDirectory directory = controller_.store().directory(id);
  const std::vector<int> launches = directory.launches();
  Sources sources{{directory.path(), directory.record(), directory.handle(),
                   directory.launch(launches.empty() ? 1 : launches.back()).report()},
                  {}};
  std::ranges::transform(sources.paths, sources.stamps.begin(), FileStamp::of);
  const TrainingJob job = controller_.get(id);
  std::string document = to_json(job);
  if (!is_final(job.status->phase)) return document;

  const std::lock_guard lock(mutex_);
  if (bytes_ > kMostRemembered) {
    ended_.clear();
    bytes_ = 0;
  }
  bytes_ += document.size();
  ended_[id] = std::make_shared<Remembered>(Remembered{std::move(sources), document});
  return document;
}

}  // namespace muster
