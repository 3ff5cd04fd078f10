#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/output/status_printer.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

class WhyCommand : public Command {
 public:
  std::vector<Option> options() override { return service_.options({job_reference_option(job_)}); }

  int run() override {
    print(explanation(find_document(*service_.connect(), job_)));
    return 0;
  }

 private:
  std::string job_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> why_command() { return std::make_unique<WhyCommand>(); }

}  // namespace muster
