#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "controller/service.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

// Looks at the job alone, so that a file for another machine can be checked on this one.
class ValidateCommand : public Command {
 public:
  std::vector<Option> options() override { return job_.options({output_.option()}); }

  int run() override {
    const Document document = document_of(job_.load());
    const JobSpec& spec = document.job_spec();
    const std::string trials =
        document.is_sweep() ? counted(trial_count(document.sweep().spec), "trial") + " of " : "";
    output_.wants_document()
        ? output_.print(document.encoded())
        : print(formatted("{} is valid: {}{} on {}\n", document.metadata().name, trials,
                          counted(spec.world_size(), "rank"), counted(spec.nodes, "node")));
    return 0;
  }

 private:
  JobArguments job_;
  OutputChoice output_;
};

}  // namespace

std::unique_ptr<Command> validate_command() { return std::make_unique<ValidateCommand>(); }

}  // namespace muster
