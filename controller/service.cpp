#include "controller/service.h"

#include <algorithm>

#include "jobspec/validate/validation.h"

namespace muster {
namespace {

// It sorts as the time does, and tells apart those of one time.
std::string position_in_list(const Document& document) {
  const std::string& name_space = document.metadata().name_space;
  return formatted("{:015}.{}{}",
                   document.submit_time().value_or(Timestamp()).time_since_epoch().count(),
                   is_job_name(name_space) ? name_space + "/" : "", document.id());
}

}  // namespace

bool matches(const Document& document, const ListQuery& query) {
  const Metadata& metadata = document.metadata();
  const auto has = [&](const auto& label) {
    return lookup(metadata.labels, label.first) == label.second;
  };
  return (!query.name || query.name == metadata.name) &&
         (!query.phase || query.phase == document.phase()) &&
         (!query.backend || query.backend == document.job_spec().backend) &&
         std::ranges::all_of(query.labels, has) &&
         (query.with_trials || !metadata.labels.contains(kSweepLabel));
}

JobProfile profile_of(const TrainingJob& job) {
  const JobStatus status = job.status.value_or(JobStatus{});
  if (status.profile) return *status.profile;
  const bool is_probed = !job.spec.runtime && job.spec.probe != false;
  throw Error(ErrorKind::NotFound,
              formatted("{} has no profile: {}", status.id,
                        is_probed ? "muster has not seen it make two optimizer steps"
                                  : "only Python ranks that have the probe are profiled"),
              is_probed && !is_final(status.phase) ? "ask again once it trains" : "");
}

std::vector<ExcludedNode> Service::excluded_nodes() {
  throw Error(ErrorKind::Usage, "a server does not say which nodes it avoids",
              "run `muster nodes` in its home, without --server or MUSTER_SERVER");
}

std::vector<Document> Service::list(DocumentKind kind) {
  std::vector<Document> all;
  each(kind, [&](Document document) { all.push_back(std::move(document)); });
  std::ranges::stable_sort(all, std::greater(), &Document::submit_time);
  return all;
}

std::string Service::get_json(DocumentKind kind, const std::string& reference) {
  return write_json(get(kind, reference).encoded());
}

Page Service::page(DocumentKind kind, const ListQuery& query) {
  std::map<std::string, std::string, std::greater<>> newest;
  Page page;
  bool has_more = false;
  each(kind, [&](const Document& document) {
    const std::string position = position_in_list(document);
    if (!matches(document, query) || (!query.after.empty() && position >= query.after)) return;
    newest[position] = write_json(document.encoded());
    if (std::ssize(newest) <= query.limit) return;
    newest.erase(std::prev(newest.end()));
    has_more = true;
  });
  if (has_more) page.next = newest.rbegin()->first;
  for (auto& [position, document] : newest) page.documents.push_back(std::move(document));
  return page;
}

Document document_of(const Loaded& loaded) {
  if (const auto* it = std::get_if<LoadedSweep>(&loaded)) return it->sweep;
  return std::get<LoadedJob>(loaded).job;
}

void refuse_job_if(const Loaded& loaded, Problems problems) {
  if (const auto* it = std::get_if<LoadedSweep>(&loaded))
    return it->refuse_if(within_job(std::move(problems)));
  std::get<LoadedJob>(loaded).refuse_if(std::move(problems));
}

Problems missing_variables(const JobSpec& spec, const Environment& environment) {
  Problems problems;
  const std::string webhook = spec.webhook_variable();
  if (const auto url = lookup(environment, webhook); !webhook.empty()) {
    const std::string given = lowercase(trim(url.value_or("")));
    if (!given.starts_with("https://") && !given.starts_with("http://")) {
      problems.push_back(
          {"spec.notify.webhook.urlEnv",
           webhook + (url ? " does not start with https:// or http://" : " is not set"),
           "export the webhook's URL in it before you submit the job"});
    }
  }
  for (std::size_t i = 0; i < spec.pass_env.size(); ++i) {
    if (environment.contains(spec.pass_env[i]) || spec.pass_env[i] == webhook) continue;
    problems.push_back({formatted("spec.passEnv[{}]", i), spec.pass_env[i] + " is not set",
                        "export it before you submit the job, or remove it from `passEnv`"});
  }
  return problems;
}

}  // namespace muster
