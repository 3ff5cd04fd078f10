#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "controller/sweeps/sweeps.h"

namespace muster {
namespace {

class RenderCommand : public Command {
 public:
  std::vector<Option> options() override { return job_.options({report_.option()}); }

  int run() override {
    const Loaded loaded = job_.load();
    Controller controller(default_home(), site_profile());
    if (const auto* search = std::get_if<LoadedSweep>(&loaded)) {
      print(Sweeps(controller).render(search->sweep, new_job_id(search->sweep.metadata.name)));
      return 0;
    }
    const TrainingJob& job = std::get<LoadedJob>(loaded).job;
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
