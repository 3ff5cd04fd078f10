#pragma once

#include <functional>
#include <memory>

#include "backends/kubernetes/kubeconfig.h"
#include "common/command_line.h"
#include "controller/log_reader.h"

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

void sort_newest_first(std::vector<TrainingJob>& jobs);

// The options that choose between them. Each pair of methods is used together.
class ServiceChoice {
 public:
  // For a command about jobs that exist: `others`, then these, with --backend.
  std::vector<Option> options(std::vector<Option> others);
  [[nodiscard]] std::unique_ptr<JobService> connect() const;
  // For a command that starts a job, whose own backend decides.
  std::vector<Option> submit_options(std::vector<Option> others);
  [[nodiscard]] std::unique_ptr<JobService> connect_for(const JobSpec& spec) const;

 private:
  [[nodiscard]] std::unique_ptr<JobService> connect(bool kubernetes) const;

  std::optional<std::string> server_, backend_;
  ClusterChoice cluster_;
};

// Asks after one job again and again, and sits out a server's restart.
class JobWatch {
 public:
  JobWatch(JobService& service, TrainingJob job) : service_(service), job_(std::move(job)) {}

  [[nodiscard]] const TrainingJob& job() const { return job_; }
  [[nodiscard]] const JobStatus& status() const { return *job_.status; }
  [[nodiscard]] Duration pause() const { return pacer_.pause(); }
  void refresh();
  // Returns false at the deadline.
  bool wait_for_end(Instant deadline = Instant::max());

 private:
  JobService& service_;
  TrainingJob job_;
  Pacer pacer_;
  Instant answered_at_ = now();
};

}  // namespace muster
