#include "cli/commands.h"
#include "cli/job_arguments.h"
#include "cli/subject.h"

namespace muster {
namespace {

class PullCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {job_reference_option(job_),
            {"--to", &folder_, "Where to put them (default: a folder named as the job)", "DIR"}};
  }

  int run() override {
    const auto service = make_direct_service();
    const auto sweep = sweep_meant(*service, job_);
    if (sweep && !sweep->status->best)
      throw Error(Fault::Usage, sweep->status->id + " has no best trial", "name a trial");
    const TrainingJob job = service->get(sweep ? sweep->status->best->id : job_);
    const std::string& id = job.status->id;
    const fs::path folder = folder_.value_or(id);
    Controller controller(default_home(), site_profile());
    const auto pulled = controller.backend(job.spec).pull(controller.store().record(id), folder);
    if (!pulled) {
      throw Error(
          Fault::Usage, id + " did not run over ssh, so there is nothing to fetch",
          "its checkpoints are in " + controller.store().directory(id).checkpoint_dir(job.spec));
    }
    print_error(pulled->files == 0
                    ? formatted("muster: {} has written no files\n", id)
                    : formatted("muster: fetched {} of {} ({:.1f} MB) into {}\n", pulled->fetched,
                                counted(pulled->files, "file"),
                                static_cast<double>(pulled->bytes) / 1e6, folder.string()));
    if (!pulled->changing.empty()) {
      print_error(formatted("muster: left out, because the job is writing them: {}\n",
                            shorten(printable(join(pulled->changing, ", ")), 300)));
    }
    return 0;
  }

 private:
  std::string job_;
  std::optional<std::string> folder_;
};

}  // namespace

std::unique_ptr<Command> pull_command() { return std::make_unique<PullCommand>(); }

}  // namespace muster
