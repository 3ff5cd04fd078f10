#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/output/sweep_views.h"
#include "cli/output/views.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

class StatusCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {{"JOB", &job_, "An id, the start of one, or a name; without it, all jobs"},
         output_.option_with_csv()});
  }

  int run() override {
    const bool csv = output_.wants_csv(), as_document = !csv && output_.wants_document();
    const auto service = service_.connect();
    if (const auto sweep = job_ ? sweep_meant(*service, *job_) : std::nullopt) {
      as_document ? output_.print(sweep->encoded())
                  : print(csv ? leaderboard_csv(sweep->sweep())
                              : sweep_details(sweep->sweep(), wall_clock()));
    } else if (csv) {
      throw Error(ErrorKind::Usage, "-o csv is for the leaderboard of a sweep",
                  "name a sweep, or use `muster metrics JOB -o csv`");
    } else if (job_) {
      const TrainingJob job = service->get(DocumentKind::Job, *job_).job();
      as_document ? output_.print(encode(job)) : print(job_details(job, wall_clock()));
    } else {
      list(*service, as_document);
    }
    return 0;
  }

 private:
  void list(Service& service, bool as_document) const {
    std::vector<TrainingJob> jobs;
    std::vector<Sweep> sweeps;
    for (const Document& it : service.list(DocumentKind::Job)) jobs.push_back(it.job());
    for (const Document& it : visible_sweeps(service)) sweeps.push_back(it.sweep());
    if (as_document) {
      Value document = Value::map({{"items", encode(jobs)}});
      if (!sweeps.empty()) document["sweeps"] = encode(sweeps);
      return output_.print(document);
    }
    // A sweep's row stands for its trials.
    std::erase_if(jobs, [&](const TrainingJob& job) {
      const auto owner = lookup(job.metadata.labels, kSweepLabel);
      return owner &&
             std::ranges::any_of(sweeps, [&](const Sweep& it) { return it.status->id == owner; });
    });
    Strings tables;
    if (!jobs.empty()) tables.push_back(job_table(jobs, wall_clock()));
    if (!sweeps.empty()) tables.push_back(sweep_table(sweeps, wall_clock()));
    tables.empty() ? print_error("There are no jobs.\n") : print(join(tables, "\n"));
  }

  std::optional<std::string> job_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> status_command() { return std::make_unique<StatusCommand>(); }

}  // namespace muster
