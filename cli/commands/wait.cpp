#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/watch_target.h"

namespace muster {
namespace {

class WaitCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options({job_reference_option(job_), output_.option()});
  }

  int run() override {
    const bool as_document = output_.wants_document();
    const auto service = service_.connect();
    const auto target = find_watch_target(*service, job_);
    target->keep_going(std::nullopt);
    target->wait_for_end();
    as_document ? output_.print(target->document())
                : print_error("muster: " + target->explanation());
    return exit_code_of(target->phase());
  }

 private:
  std::string job_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> wait_command() { return std::make_unique<WaitCommand>(); }

}  // namespace muster
