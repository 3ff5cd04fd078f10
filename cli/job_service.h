#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "backends/kubernetes/kubeconfig.h"
#include "common/command_line.h"
#include "controller/home/log_reader.h"

namespace muster {

// Takes whole lines, and the unfinished line of the moment if `live` is set.
struct LogSink {
  std::function<void(std::string_view)> lines;
  std::function<void(const std::string&)> live = {};
};

// The jobs that a command works on: those of this home, or a server's. A reference is an id, the
// start of one, or a name. Methods may be called from several threads.
class JobService {
 public:
  virtual ~JobService() = default;

  virtual TrainingJob submit(const LoadedJob& job, const std::optional<Foreground>& foreground,
                             const std::string& report_to) = 0;
  virtual TrainingJob get(const std::string& reference) = 0;
  // Newest first.
  virtual std::vector<TrainingJob> list() = 0;
  virtual TrainingJob cancel(const std::string& reference, bool force) = 0;
  virtual void logs(const std::string& reference, const LogQuery& query, const LogSink& sink) = 0;
  virtual void metrics(const std::string& id,
                       const std::function<void(const MetricReport&)>& each) = 0;

  virtual Sweep submit_sweep(const LoadedSweep& sweep,
                             const std::optional<Foreground>& foreground) = 0;
  virtual Sweep get_sweep(const std::string& reference) = 0;
  virtual std::vector<Sweep> list_sweeps() = 0;
  virtual Sweep cancel_sweep(const std::string& id, bool force) = 0;
  virtual Sweep resume_sweep(const std::string& id,
                             const std::optional<Foreground>& foreground) = 0;
  virtual void sweep_logs(const std::string& id, const LogQuery& query, const LogSink& sink) = 0;
};

// --kubeconfig, --context and --namespace.
class ClusterChoice {
 public:
  std::vector<Option> options(const char* namespace_help);
  [[nodiscard]] ClusterAccess access() const { return find_cluster(kubeconfig_, context_); }
  [[nodiscard]] const std::optional<std::string>& name_space() const { return name_space_; }
  [[nodiscard]] bool is_given() const { return kubeconfig_ || context_ || name_space_; }

 private:
  std::optional<std::string> kubeconfig_, context_, name_space_;
};

std::unique_ptr<JobService> make_direct_service();
std::unique_ptr<JobService> make_remote_service(const std::string& url);
std::unique_ptr<JobService> make_kubernetes_service(const ClusterChoice& cluster);

template <class Document>
void sort_newest_first(std::vector<Document>& all) {
  std::stable_sort(all.begin(), all.end(), [](const Document& a, const Document& b) {
    return a.status->submit_time > b.status->submit_time;
  });
}

// For lines of MetricReports in JSON.
void parse_reports(std::string_view lines, const std::function<void(const MetricReport&)>& each);

// Gives `sink` all that a reader has, such as a LogReader, and waits while it has nothing.
void pour(const std::function<std::optional<std::string>()>& next, const LogSink& sink);

// Calls `ask`, and lets it fail for want of a server until a minute after `answered_at`.
void sit_out_outage(Instant& answered_at, const std::function<void()>& ask);

// The options that choose between them. Each pair of methods is used together.
class ServiceChoice {
 public:
  // For a command about jobs that exist: `others`, then these, with --backend.
  std::vector<Option> options(std::vector<Option> others);
  [[nodiscard]] std::unique_ptr<JobService> connect() const;
  // For a command that starts a job, whose own backend decides.
  std::vector<Option> submit_options(std::vector<Option> others);
  [[nodiscard]] std::unique_ptr<JobService> connect_for(const JobSpec& spec) const;
  [[nodiscard]] const ClusterChoice& cluster() const { return cluster_; }

 private:
  [[nodiscard]] std::unique_ptr<JobService> connect(bool kubernetes) const;

  std::optional<std::string> server_, backend_;
  ClusterChoice cluster_;
};

}  // namespace muster
