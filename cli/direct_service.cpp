#include "cli/job_service.h"
#include "controller/sweeps/sweeps.h"
#include "store/metric_reader.h"
#include "store/private_home.h"

namespace muster {
namespace {

class DirectService : public JobService {
 public:
  DirectService() { check_private(controller_.store().home()); }

  TrainingJob submit(const LoadedJob& job, const std::optional<Foreground>& foreground,
                     const std::string& report_to) override {
    return controller_.submit(job, {.environment = current_environment(),
                                    .controller_url = report_to,
                                    .foreground = foreground});
  }

  TrainingJob get(const std::string& reference) override {
    return controller_.get(resolve(reference));
  }

  std::vector<TrainingJob> list() override {
    controller_.store().clear_drafts();
    std::vector<TrainingJob> jobs;
    for (const auto& id : controller_.store().ids()) {
      try {
        jobs.push_back(controller_.get(id));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::NotFound) print_error("muster: " + explain(error) + "\n");
      } catch (const std::exception& error) {
        print_error(formatted("muster: cannot read {}: {}\n", id, error.what()));
      }
    }
    sort_newest_first(jobs);
    return jobs;
  }

  TrainingJob cancel(const std::string& reference, bool force) override {
    return controller_.cancel(resolve(reference), force);
  }

  void logs(const std::string& reference, const LogQuery& query, const LogSink& sink) override {
    LogReader reader = read_logs(controller_, resolve(reference), query);
    pour(
        [&] {
          if (sink.live) sink.live(reader.live_line());
          return reader.next();
        },
        sink);
  }

  void metrics(const std::string& id,
               const std::function<void(const MetricReport&)>& each) override {
    MetricReader reader(controller_.store().directory(id));
    while (const auto lines = reader.next()) parse_reports(*lines, each);
  }

  Sweep submit_sweep(const LoadedSweep& sweep,
                     const std::optional<Foreground>& foreground) override {
    return sweeps_.submit(sweep, {.environment = current_environment(), .foreground = foreground});
  }

  Sweep get_sweep(const std::string& reference) override {
    return sweeps_.get(sweeps_.store().resolve(reference));
  }

  std::vector<Sweep> list_sweeps() override {
    return sweeps_.list(
        [](const std::exception& error) { print_error("muster: " + explain(error) + "\n"); });
  }

  Sweep cancel_sweep(const std::string& id, bool force) override {
    return sweeps_.cancel(id, force);
  }

  Sweep resume_sweep(const std::string& id, const std::optional<Foreground>& foreground) override {
    return sweeps_.resume(id, {.environment = current_environment(), .foreground = foreground});
  }

  void sweep_logs(const std::string& id, const LogQuery& query, const LogSink& sink) override {
    SweepLogs reader = sweeps_.logs(id, query);
    pour([&] { return reader.next(); }, sink);
  }

 private:
  [[nodiscard]] std::string resolve(const std::string& reference) const {
    return controller_.store().resolve(reference);
  }

  Controller controller_{default_home(), site_profile()};
  Sweeps sweeps_{controller_, site_profile()};
};

}  // namespace

std::unique_ptr<JobService> make_direct_service() { return std::make_unique<DirectService>(); }

}  // namespace muster
