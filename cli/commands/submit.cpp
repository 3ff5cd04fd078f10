#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

class SubmitCommand : public Command {
 public:
  std::vector<Option> options() override {
    return job_.options(service_.submit_options({report_.option(), output_.option()}));
  }

  int run() override {
    const bool as_document = output_.wants_document();
    Loaded loaded = job_.load();
    const Document started = service_.connect_for(job_spec_of(loaded).backend)
                                 ->submit(loaded, {.environment = current_environment(),
                                                   .controller_url = report_.url()});
    as_document ? output_.print(started.encoded()) : print(started.id() + "\n");
    return 0;
  }

 private:
  JobArguments job_;
  ReportChoice report_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> submit_command() { return std::make_unique<SubmitCommand>(); }

}  // namespace muster
