#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

// Its sweep would take the trial for lost, and run it again.
void require_no_running_sweep(Service& service, const Document& job) {
  const auto owner = lookup(job.metadata().labels, kSweepLabel);
  const auto sweep = owner ? sweep_meant(service, *owner) : std::nullopt;
  if (!sweep || is_final(sweep->phase())) return;
  throw Error(ErrorKind::Conflict,
              formatted("{} is a trial of {}, which has not ended", job.id(), sweep->id()),
              "wait for the sweep, or cancel it");
}

class DeleteCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {{"JOB", &references_, "Ids, the starts of ids, or names (each its latest job)"},
         {"--checkpoints", &with_checkpoints_,
          "Even if that deletes checkpoints or other results in a job's directory"}});
  }

  int run() override {
    if (references_.empty()) {
      throw Error(ErrorKind::Usage, "there is no job to delete",
                  "name one or more; `muster status` lists them");
    }
    const auto service = service_.connect();
    // All are found first, since a name passes to an older job when its latest has gone.
    for (const auto& reference : references_) go_on_after([&] { add_target(*service, reference); });
    // A sweep takes its trials with it.
    std::ranges::stable_sort(targets_, {}, &Target::first);
    for (const Target& target : targets_) {
      go_on_after([&] {
        service->remove(target.first, target.second, with_checkpoints_);
        print_error(formatted("muster: deleted {}\n", target.second));
      });
    }
    return exit_code_;
  }

 private:
  using Target = std::pair<DocumentKind, std::string>;

  void add_target(Service& service, const std::string& reference) {
    Target target{DocumentKind::Job, reference};
    try {
      const Document found = find_document(service, reference);
      require_no_running_sweep(service, found);
      target = {found.kind(), found.id()};
    } catch (const Error& error) {
      // A job whose files are damaged can still be deleted, by its exact id.
      if (error.kind() != ErrorKind::System) throw;
    }
    if (std::ranges::count(targets_, target) == 0) targets_.push_back(std::move(target));
  }

  void go_on_after(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      print_error("muster: " + explain(error) + "\n");
      exit_code_ = std::max(exit_code_, exit_code_for(error));
    }
  }

  Strings references_;
  bool with_checkpoints_ = false;
  ServiceChoice service_;
  std::vector<Target> targets_;
  int exit_code_ = 0;
};

}  // namespace

std::unique_ptr<Command> delete_command() { return std::make_unique<DeleteCommand>(); }

}  // namespace muster
