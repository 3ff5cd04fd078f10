#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "common/doc/codec.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

// Looks at the job alone, so that a file for another machine can be checked on this one.
class ValidateCommand : public Command {
 public:
  std::vector<Option> options() override { return job_.options({output_.option()}); }

  int run() override {
    Loaded loaded = job_.load();
    const JobSpec& spec = job_spec_of(loaded);
    const std::string size =
        formatted("{} on {}", counted(spec.world_size(), "rank"), counted(spec.nodes, "node"));
    const auto show = [&](const auto& document, const std::string& summary) {
      output_.wants_document()
          ? output_.print(encode(document))
          : print(formatted("{} is valid: {}\n", document.metadata.name, summary));
    };
    if (const auto* search = std::get_if<LoadedSweep>(&loaded)) {
      show(search->sweep,
           formatted("{} of {}", counted(trial_count(search->sweep.spec), "trial"), size));
    } else {
      show(std::get<LoadedJob>(loaded).job, size);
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
