#include "cli/commands.h"
#include "cli/job_arguments.h"
#include "controller/controller.h"

namespace muster {
namespace {

class RenderCommand : public Command {
 public:
  std::vector<Option> options() override { return job_.options({report_.option()}); }

  int run() override {
    const TrainingJob job = job_.load().job;
    const Controller controller(default_home(), site_profile());
    print(controller.backend(job.spec).render(
        controller.plan(job, new_job_id(job.metadata.name), report_.url())));
    return 0;
  }

 private:
  JobArguments job_;
  ReportChoice report_;
};

}  // namespace

std::unique_ptr<Command> render_command() { return std::make_unique<RenderCommand>(); }

}  // namespace muster
