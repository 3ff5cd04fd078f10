#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/service_choice.h"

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
    WatchTarget target(*service, find(*service));
    const Document& it = target.document();
    if (is_final(it.phase())) {
      print_error(formatted("muster: {} had already ended: {}\n", it.id(), name_of(it.phase())));
      return 0;
    }
    target.cancel(force_);
    if (no_wait_) return 0;
    if (!target.wait_for_end(now() + it.job_spec().failure_policy.grace_period + kPatience)) {
      throw Error(ErrorKind::Unavailable,
                  formatted("{} has been asked to stop, and has not. {}", it.id(), it.message()),
                  formatted("try `muster cancel --force {}`", it.id()));
    }
    print_error(formatted("muster: {} has ended: {}\n", it.id(), name_of(it.phase())));
    return 0;
  }

 private:
  Document find(Service& service) const {
    try {
      return find_document(service, job_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::System) throw;
      // A job whose files are damaged can still be stopped.
      return service.cancel(DocumentKind::Job, job_, force_);
    }
  }

  std::string job_;
  bool force_ = false, no_wait_ = false;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> cancel_command() { return std::make_unique<CancelCommand>(); }

}  // namespace muster
