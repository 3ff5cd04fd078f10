#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/watch_target.h"

namespace muster {
namespace {

// Beyond the grace period: longer than a leader takes to give up on what it cannot kill.
constexpr Duration kPatience = 60s;

class CancelCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options({job_reference_option(job_),
                             {"--force", &force_, "Kill it at once, with no grace period"},
                             {"--no-wait", &no_wait_, "Return before it has ended"}});
  }

  int run() override {
    const auto service = service_.connect();
    std::unique_ptr<WatchTarget> target;
    try {
      target = find_watch_target(*service, job_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::System) throw;
      // A job whose files are damaged can still be stopped.
      target = follow(*service, service->cancel(job_, force_));
    }
    const std::string id = target->id();
    if (is_final(target->phase())) {
      print_error(formatted("muster: {} had already ended: {}\n", id, name_of(target->phase())));
      return 0;
    }
    target->cancel(force_);
    if (no_wait_) return 0;
    if (!target->wait_for_end(now() + target->grace_period() + kPatience)) {
      throw Error(ErrorKind::Unavailable,
                  formatted("{} has been asked to stop, and has not. {}", id, target->message()),
                  formatted("try `muster cancel --force {}`", id));
    }
    print_error(formatted("muster: {} has ended: {}\n", id, name_of(target->phase())));
    return 0;
  }

 private:
  std::string job_;
  bool force_ = false, no_wait_ = false;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> cancel_command() { return std::make_unique<CancelCommand>(); }

}  // namespace muster
