#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

void note_other_code(const Document& first, const Document& again) {
  const auto before = lookup(first.metadata().annotations, kGitCommit);
  const auto after = lookup(again.metadata().annotations, kGitCommit);
  if (!before || !after) return;
  if (before != after) {
    print_error(formatted("muster: it runs commit {:.12}, and {} ran {:.12}\n", printable(*after),
                          first.id(), printable(*before)));
  } else if (lookup(first.metadata().annotations, kGitChanged) == "false" &&
             lookup(again.metadata().annotations, kGitChanged) == "true") {
    print_error(formatted("muster: it runs uncommitted changes, and {} did not\n", first.id()));
  }
}

class RerunCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {job_reference_option(job_),
         {"--set", &assignments_, "Override a field, as in params.lr=0.02", "FIELD=VALUE"},
         report_.option(),
         output_.option()});
  }

  int run() override {
    const bool as_document = output_.wants_document();
    const auto service = service_.connect();
    const Document first = find_document(*service, job_);
    const Document again =
        service->rerun(first.kind(), first.id(), assignments_,
                       {.environment = current_environment(), .controller_url = report_.url()});
    note_other_code(first, again);
    as_document ? output_.print(again.encoded()) : print(again.id() + "\n");
    return 0;
  }

 private:
  std::string job_;
  Strings assignments_;
  ReportChoice report_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> rerun_command() { return std::make_unique<RerunCommand>(); }

}  // namespace muster
