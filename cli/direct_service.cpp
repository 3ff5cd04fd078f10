#include "cli/job_service.h"
#include "controller/private_home.h"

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
        if (error.fault() != Fault::NotFound) print_error("muster: " + explain(error) + "\n");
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
    Pacer pacer(sink.live ? 50ms : 250ms);
    while (const auto lines = reader.next()) {
      if (!lines->empty()) sink.lines(*lines);
      if (sink.live) sink.live(reader.live_line());
      if (lines->empty()) {
        sleep_for(pacer.pause());
      } else {
        pacer.saw_change();
      }
    }
  }

 private:
  [[nodiscard]] std::string resolve(const std::string& reference) const {
    return controller_.store().resolve(reference);
  }

  Controller controller_{default_home(), site_profile()};
};

}  // namespace

std::unique_ptr<JobService> make_direct_service() { return std::make_unique<DirectService>(); }

}  // namespace muster
