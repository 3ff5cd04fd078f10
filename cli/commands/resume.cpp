#include "cli/commands/commands.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

class ResumeCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options({{"SWEEP", &sweep_, "An id, the start of one, or a name"}});
  }

  int run() override {
    const auto service = service_.connect();
    const SweepStatus before = service->get(DocumentKind::Sweep, sweep_).sweep().status.value();
    if (is_final(before.phase)) {
      throw Error(ErrorKind::Usage, formatted("{} has ended: {}", before.id, name_of(before.phase)),
                  "submit it again; with the same seed it tries the same values");
    }
    if (before.phase == Phase::Suspended) service->resume(before.id, {current_environment()});
    print_error(formatted("muster: {} {}\n", before.id,
                          before.phase == Phase::Suspended ? "goes on" : "was not suspended"));
    return 0;
  }

 private:
  std::string sweep_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> resume_command() { return std::make_unique<ResumeCommand>(); }

}  // namespace muster
