#include "controller/server/page_builder.h"

#include <algorithm>

namespace muster {

bool PageBuilder::wants(const Metadata& metadata, Phase phase, BackendKind backend) const {
  const auto has = [&](const auto& label) {
    return lookup(metadata.labels, label.first) == label.second;
  };
  return query_.name.value_or(metadata.name) == metadata.name &&
         query_.phase.value_or(phase) == phase && query_.backend.value_or(backend) == backend &&
         std::ranges::all_of(query_.labels, has) &&
         (query_.with_trials || !metadata.labels.contains(kSweepLabel));
}

void PageBuilder::add(std::optional<Timestamp> submit_time, const std::string& key,
                      std::string document) {
  const auto time = submit_time.value_or(Timestamp()).time_since_epoch().count();
  const std::string position = formatted("{:015}.{}", time, key);
  if (query_.after.empty() || position < query_.after) newest_[position] = std::move(document);
  if (std::ssize(newest_) > query_.limit + 1) newest_.erase(std::prev(newest_.end()));
}

JobPage PageBuilder::finish() {
  JobPage page;
  if (std::ssize(newest_) > query_.limit) {
    newest_.erase(std::prev(newest_.end()));
    page.next = newest_.rbegin()->first;
  }
  for (auto& [position, document] : newest_) page.documents.push_back(std::move(document));
  return page;
}

JobPage page_of(const std::vector<Sweep>& sweeps, const JobQuery& query) {
  PageBuilder page(query);
  for (const Sweep& sweep : sweeps) {
    if (page.wants(sweep.metadata, sweep.status->phase, sweep.spec.job.backend))
      page.add(sweep.status->submit_time, sweep.status->id, to_json(sweep));
  }
  return page.finish();
}

}  // namespace muster
