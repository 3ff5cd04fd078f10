#include "cli/commands.h"
#include "cli/job_arguments.h"
#include "cli/job_service.h"
#include "cli/views.h"

namespace muster {
namespace {

class WaitCommand : public Command {
 public:
  std::vector<Option> options() override { return service_.options({job_reference_option(job_)}); }

  int run() override {
    const auto service = service_.connect();
    JobWatch watch(*service, service->get(job_));
    watch.wait_for_end();
    print_error("muster: " + explanation(watch.status(), wall_clock()));
    return exit_code_of(watch.status().phase);
  }

 private:
  std::string job_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> wait_command() { return std::make_unique<WaitCommand>(); }

}  // namespace muster
