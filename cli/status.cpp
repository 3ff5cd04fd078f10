#include "cli/commands.h"
#include "cli/job_arguments.h"
#include "cli/job_service.h"
#include "cli/views.h"

namespace muster {
namespace {

class StatusCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {{"JOB", &job_, "An id, the start of one, or a name; without it, all jobs"},
         output_.option()});
  }

  int run() override {
    const bool as_document = output_.wants_document();
    const auto service = service_.connect();
    if (job_) {
      const TrainingJob job = service->get(*job_);
      as_document ? output_.print(encode(job)) : print(job_details(job, wall_clock()));
    } else if (const auto jobs = service->list(); as_document) {
      output_.print(Value::map({{"items", encode(jobs)}}));
    } else {
      jobs.empty() ? print_error("There are no jobs.\n") : print(job_table(jobs, wall_clock()));
    }
    return 0;
  }

 private:
  std::optional<std::string> job_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> status_command() { return std::make_unique<StatusCommand>(); }

}  // namespace muster
