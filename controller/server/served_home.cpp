#include "controller/server/served_home.h"

#include "common/command_line.h"
#include "controller/home/keyed_submission.h"
#include "controller/server/rest_api.h"

namespace muster {

ServedHome::ServedHome(const fs::path& home) : HomeService(home) {
  controller().store().clear_drafts();
  for (const auto& id : sweeps().store().ids()) {
    try {
      // Others had their submitter's environment, which is not the server's.
      if (!sweeps().store().record(id).request_digest.empty())
        sweeps().resume(id, {.environment = servers_environment()});
    } catch (const std::exception& error) {
      print_error("muster: " + explain(error) + "\n");
    }
  }
}

void ServedHome::set_own_url(std::string url) {
  const std::lock_guard lock(url_mutex_);
  own_url_ = std::move(url);
}

Document ServedHome::submit(const Loaded& loaded, const SubmitOptions& options) {
  SubmitOptions reporting = options;
  {
    const std::lock_guard lock(url_mutex_);
    reporting.controller_url = own_url_;
  }
  const std::string& key = options.idempotency_key;
  if (key.empty()) return HomeService::submit(loaded, reporting);
  const Loaded noted = with_git_state(loaded, options);
  const std::lock_guard turn(
      keyed_submissions_[std::hash<std::string>()(key) % keyed_submissions_.size()]);
  if (const auto* sweep = std::get_if<LoadedSweep>(&noted))
    return sweeps().submit_once(*sweep, reporting);
  return submit_once(controller(), std::get<LoadedJob>(noted), reporting,
                     index_.find_by_idempotency_key(key));
}

std::string ServedHome::get_json(DocumentKind kind, const std::string& reference) {
  return kind == DocumentKind::Job ? documents_.get(resolve(kind, reference))
                                   : Service::get_json(kind, reference);
}

Page ServedHome::page(DocumentKind kind, const ListQuery& query) {
  return kind == DocumentKind::Job ? index_.list(query) : Service::page(kind, query);
}

// The store would read every job of that name.
std::string ServedHome::resolve(DocumentKind kind, const std::string& reference) {
  if (kind == DocumentKind::Job) {
    if (is_job_id(reference) && is_folder(controller().store().jobs() / reference))
      return reference;
    if (auto id = index_.latest_named(reference)) return std::move(*id);
  }
  return HomeService::resolve(kind, reference);
}

}  // namespace muster
