#include "controller/home/home_service.h"

#include "backends/staging/earlier_copy.h"
#include "backends/staging/git_state.h"
#include "common/command_line.h"
#include "common/os/links.h"
#include "controller/home/expiry.h"
#include "controller/home/log_reader.h"
#include "controller/rerun.h"
#include "controller/sweeps/sweep_directory.h"
#include "jobspec/plan/code_copy.h"
#include "store/event_reader.h"
#include "store/excluded_nodes.h"
#include "store/metric_reader.h"
#include "store/private_home.h"
#include "store/sweep_logs.h"

namespace muster {

HomeService::HomeService(const fs::path& home) : controller_(home, site_profile()) {
  check_private(home);
  delete_expired(controller_, wall_clock());
}

const JobStore& HomeService::store_of(DocumentKind kind) const {
  return kind == DocumentKind::Sweep ? sweeps_.store() : controller_.store();
}

std::string HomeService::resolve(DocumentKind kind, const std::string& reference) {
  return store_of(kind).resolve(reference);
}

void HomeService::report_damage(const std::string& text) { print_error("muster: " + text + "\n"); }

Document HomeService::read(DocumentKind kind, const std::string& id) {
  return kind == DocumentKind::Sweep ? Document(sweeps_.get(id)) : controller_.get(id);
}

Document HomeService::submit(const Loaded& loaded, const SubmitOptions& options) {
  const Loaded noted = with_git_state(loaded, options);
  if (const auto* sweep = std::get_if<LoadedSweep>(&noted)) return sweeps_.submit(*sweep, options);
  return controller_.submit(std::get<LoadedJob>(noted), options);
}

Loaded HomeService::with_git_state(Loaded loaded, const SubmitOptions& options) const {
  const JobSpec& spec = job_spec_of(loaded);
  // The code of an earlier run's copy is of that run's commit.
  if (options.snapshot_of.empty() && !is_within(spec.working_dir, sweeps_.store().jobs()))
    note_git_state(spec.working_dir, annotations_of(loaded));
  return loaded;
}

Document HomeService::as_submitted(DocumentKind kind, const std::string& id) {
  JobRecord record = store_of(kind).record(id);
  if (kind == DocumentKind::Job) {
    record.job.status.emplace().id = id;
    return std::move(record.job);
  }
  Sweep sweep = sweep_in(record);
  sweep.status.emplace().id = id;
  return sweep;
}

Document HomeService::rerun(DocumentKind kind, const std::string& reference,
                            const Strings& assignments, const SubmitOptions& options) {
  const Document first = as_submitted(kind, resolve(kind, reference));
  Loaded loaded = load_rerun(first, assignments, fs::current_path());
  const JobSpec &before = first.job_spec(), &spec = job_spec_of(loaded);
  const fs::path dir = store_of(kind).directory(first.id()).path();
  SubmitOptions again = options;
  // A trial's code is its sweep's copy in any case.
  if (runs_a_copy(spec) && can_copy_again(dir) && !sweep_copied_from(spec, dir) &&
      spec.working_dir == before.working_dir && included_paths(spec) == included_paths(before) &&
      spec.backend.capabilities().ships_files == before.backend.capabilities().ships_files &&
      (kind == DocumentKind::Sweep || !spec.backend.capabilities().ships_files))
    again.snapshot_of = dir;
  return submit(loaded, again);
}

Document HomeService::get(DocumentKind kind, const std::string& reference) {
  return read(kind, resolve(kind, reference));
}

void HomeService::each(DocumentKind kind, const std::function<void(Document)>& take) {
  const JobStore& store = store_of(kind);
  store.clear_drafts();
  for (const auto& id : store.ids()) {
    try {
      take(read(kind, id));
    } catch (const Error& error) {
      if (is_folder(store.jobs() / id)) report_damage(explain(error));
    } catch (const std::exception& error) {
      report_damage(formatted("cannot read {}: {}", id, error.what()));
    }
  }
}

Document HomeService::cancel(DocumentKind kind, const std::string& reference, bool force) {
  const std::string id = resolve(kind, reference);
  if (kind == DocumentKind::Sweep) return sweeps_.cancel(id, force);
  return controller_.cancel(id, force);
}

Document HomeService::resume(const std::string& reference, const SubmitOptions& options) {
  return sweeps_.resume(resolve(DocumentKind::Sweep, reference), options);
}

void HomeService::remove(DocumentKind kind, const std::string& id, bool with_checkpoints) {
  if (kind == DocumentKind::Sweep) return sweeps_.remove(id, with_checkpoints);
  if (!with_checkpoints) controller_.require_no_checkpoints(id);
  controller_.remove(id);
}

LogStream HomeService::job_logs(const std::string& id, const LogQuery& query) {
  const auto reader = std::make_shared<LogReader>(read_logs(controller_, id, query));
  return {[reader] { return reader->next(); }, [reader] { return reader->live_line(); }};
}

LogStream HomeService::logs(DocumentKind kind, const std::string& reference,
                            const LogQuery& query) {
  const std::string id = resolve(kind, reference);
  if (kind == DocumentKind::Job) return job_logs(id, query);
  check_log_query(sweeps_.store().record(id).job.spec, id, query);
  return {sweep_logs(
      query.follow, [this, id] { return sweeps_.get(id).status.value(); },
      [this, query](const std::string& trial) { return job_logs(trial, query).lines; })};
}

BodySource HomeService::events(DocumentKind kind, const std::string& reference, bool follow) {
  const std::string id = resolve(kind, reference);
  return [this, kind, id, follow, reader = EventReader(store_of(kind).directory(id)),
          over = false]() mutable -> std::optional<std::string> {
    if (over) return std::nullopt;
    // Asked first, and even without `follow`: a look records an ending that no leader did.
    over = is_final(read(kind, id).phase()) || !follow;
    std::string lines;
    for (const Event& event : reader.next()) lines += to_json(event) + "\n";
    return lines;
  };
}

BodySource HomeService::metrics(const std::string& reference) {
  // A look brings here the history of a job that runs elsewhere.
  const JobDirectory directory =
      controller_.store().directory(get(DocumentKind::Job, reference).id());
  return [reader = MetricReader(directory)]() mutable { return reader.next(); };
}

std::vector<ExcludedNode> HomeService::excluded_nodes() {
  return ExcludedNodes(controller_.store().home()).list(wall_clock());
}

void HomeService::forget_node(const std::string& name) {
  ExcludedNodes(controller_.store().home()).forget(name);
}

}  // namespace muster
