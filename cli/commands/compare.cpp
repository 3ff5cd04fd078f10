#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/output/comparison.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

// A sweep stands for its best trial.
TrainingJob job_to_compare(Service& service, const std::string& reference) {
  const Document found = find_document(service, reference);
  if (!found.is_sweep()) return found.job();
  const auto& best = found.sweep().status->best;
  if (!best) throw Error(ErrorKind::Usage, found.id() + " has no best trial", "name a trial");
  return service.get(DocumentKind::Job, best->id).job();
}

class CompareCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {{"JOB", &references_, "Two or more jobs; a sweep stands for its best trial"},
         output_.option()});
  }

  int run() override {
    const bool as_document = output_.wants_document();
    if (references_.size() < 2) {
      throw Error(ErrorKind::Usage, "it takes two jobs or more to compare",
                  "name them; `muster status` lists the jobs");
    }
    const auto service = service_.connect();
    std::vector<TrainingJob> jobs;
    for (const auto& reference : references_) jobs.push_back(job_to_compare(*service, reference));
    const Value compared = comparison_of(jobs);
    as_document ? output_.print(compared) : print(comparison_table(compared));
    return 0;
  }

 private:
  Strings references_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace muster
