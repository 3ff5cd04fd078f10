#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/output/status_printer.h"
#include "cli/service_choice.h"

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
    WatchTarget target(*service, find_document(*service, job_));
    target.keep_going({current_environment()});
    target.wait_for_end();
    const Document& ended = target.document();
    as_document ? output_.print(ended.encoded()) : print_error("muster: " + explanation(ended));
    return exit_code_of(ended.phase());
  }

 private:
  std::string job_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> wait_command() { return std::make_unique<WaitCommand>(); }

}  // namespace muster
