#include "cli/commands.h"
#include "cli/job_arguments.h"
#include "cli/job_service.h"

namespace muster {
namespace {

class SubmitCommand : public Command {
 public:
  std::vector<Option> options() override {
    return job_.options(service_.submit_options({report_.option()}));
  }

  int run() override {
    const LoadedJob loaded = job_.load();
    print(service_.connect_for(loaded.job.spec)
              ->submit(loaded, std::nullopt, report_.url())
              .status->id +
          "\n");
    return 0;
  }

 private:
  JobArguments job_;
  ReportChoice report_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> submit_command() { return std::make_unique<SubmitCommand>(); }

}  // namespace muster
