#include "cli/commands.h"
#include "cli/job_arguments.h"
#include "common/codec.h"

namespace muster {
namespace {

// Looks at the job alone, so that a file for another machine can be checked on this one.
class ValidateCommand : public Command {
 public:
  std::vector<Option> options() override { return job_.options({output_.option()}); }

  int run() override {
    const TrainingJob job = job_.load().job;
    if (output_.wants_document()) {
      output_.print(encode(job));
    } else {
      print(formatted("{} is valid: {} on {}\n", job.metadata.name,
                      counted(job.spec.world_size(), "rank"), counted(job.spec.nodes, "node")));
    }
    return 0;
  }

 private:
  JobArguments job_;
  OutputChoice output_;
};

}  // namespace

std::unique_ptr<Command> validate_command() { return std::make_unique<ValidateCommand>(); }

}  // namespace muster
