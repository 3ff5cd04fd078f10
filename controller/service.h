// The verbs of muster, for jobs and sweeps alike. The command line and the REST routes call these,
// whether the documents are a home's, a server's or a cluster's.
#pragma once

#include "backends/backend.h"
#include "jobspec/load/job_file.h"

namespace muster {

struct SubmitOptions {
  Environment environment;  // the ranks' to inherit; it must hold what `passEnv` names
  std::string controller_url = {};
  std::string idempotency_key = {};
  std::string request_digest = {};
  std::optional<Foreground> foreground = {};
  std::string id = {};  // empty: a random one
  std::optional<Slot> slot = {};
  std::function<bool()> is_unwanted = {};
  fs::path snapshot_of = {};  // the directory of an earlier run, whose copy of the code to use
};

struct ListQuery {
  std::optional<std::string> name = {};
  std::optional<Phase> phase = {};
  std::optional<BackendKind> backend = {};
  Labels labels = {};
  int limit = 100;
  std::string after = {};  // a page's `next`
  bool with_trials = true;
};

struct Page {
  Strings documents;  // in JSON, newest first
  std::string next;   // empty on the last page
};

struct LogStream {
  BodySource lines;
  // The unfinished line of the moment, where that can be seen.
  std::function<std::string()> live_line = {};
};

// A reference is an id, the start of one, or a name (its latest). Documents have a status, and
// their secrets are masked. Streams give whole lines. Methods may be called from several threads.
class Service {
 public:
  virtual ~Service() = default;

  virtual Document submit(const Loaded& loaded, const SubmitOptions& options) = 0;
  virtual Document get(DocumentKind kind, const std::string& reference) = 0;
  virtual void each(DocumentKind kind, const std::function<void(Document)>& take) = 0;
  // Returns before it has ended. Cancelling one that has is no error.
  virtual Document cancel(DocumentKind kind, const std::string& reference, bool force) = 0;
  // Goes on with a sweep that is Suspended.
  virtual Document resume(const std::string& reference, const SubmitOptions& options) = 0;
  // Submits it again, with its real secrets and with `assignments`, each a FIELD=VALUE. Throws
  // ErrorKind::Conflict if it would have the first run's checkpoints, and none of them says so.
  virtual Document rerun(DocumentKind kind, const std::string& reference,
                         const Strings& assignments, const SubmitOptions& options) = 0;
  // By its exact id, with a sweep's trials. Throws ErrorKind::Conflict unless it has ended, or if
  // checkpoints would go that are not to.
  virtual void remove(DocumentKind kind, const std::string& id, bool with_checkpoints) = 0;

  virtual LogStream logs(DocumentKind kind, const std::string& reference,
                         const LogQuery& query) = 0;
  // These two have a JSON object on each line: an Event, or a job's MetricReport.
  virtual BodySource events(DocumentKind kind, const std::string& reference, bool follow) = 0;
  virtual BodySource metrics(const std::string& reference) = 0;

  // The nodes that new jobs avoid. A server does not share them.
  virtual std::vector<ExcludedNode> excluded_nodes();
  virtual void forget_node(const std::string& /*name*/) {}

  // Newest first.
  std::vector<Document> list(DocumentKind kind);
  // A server has faster ways to these two.
  virtual std::string get_json(DocumentKind kind, const std::string& reference);
  virtual Page page(DocumentKind kind, const ListQuery& query);
};

// Throws ErrorKind::NotFound, with the reason, if it has none.
JobProfile profile_of(const TrainingJob& job);

// Leaves out `limit` and `after`.
bool matches(const Document& document, const ListQuery& query);

Document document_of(const Loaded& loaded);
// Throws InvalidDocument if there are problems with the job, or with the sweep's.
void refuse_job_if(const Loaded& loaded, Problems problems);
// What `passEnv` names and `environment` lacks.
Problems missing_variables(const JobSpec& spec, const Environment& environment);

}  // namespace muster
