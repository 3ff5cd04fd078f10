#include "cli/commands/commands.h"
#include "controller/sweeps/sweep_driver.h"
#include "store/detached_start.h"

namespace muster {
namespace {

class DriveCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {"DIR", &folder_, "The sweep's directory"},
        {"--alive", &alive_, "A lock to hold until the end", "FD"},
        {"--lifeline", &lifeline_, "A pipe whose closing suspends the sweep", "FD"},
        {"--detach", &detach_, "Return once the driver has started"},
        {"--", &for_a_leader_, "What a batch script gives a job's leader; ignored", "WORDS..."}};
  }

  int run() override {
    const JobDirectory directory(fs::absolute(folder_));
    const auto record = read_record<JobRecord>(directory.record());
    if (!record || record->sweep.is(Value::Kind::Null)) {
      throw Error(ErrorKind::NotFound, folder_ + " is not the directory of a sweep",
                  "start a sweep with `muster submit`");
    }
    if (detach_ && detach_from_parent()) return 0;
    const SweepStatus status =
        run_driver(directory, *record, alive_.has_value(), Fd(lifeline_.value_or(-1)));
    print_error(formatted("muster: {}: {}\n", record->id, printable(status.message)));
    return exit_code_of(status.phase);
  }

 private:
  std::string folder_;
  std::optional<int> alive_, lifeline_;
  bool detach_ = false;
  Strings for_a_leader_;
};

}  // namespace

std::unique_ptr<Command> drive_command() { return std::make_unique<DriveCommand>(); }

}  // namespace muster
