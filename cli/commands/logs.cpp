#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

class LogsCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {job_reference_option(job_),
         {"-f,--follow", &query_.follow, "Go on until the job has ended"},
         {"--rank", &query_.rank, "This rank's lines alone, with no prefix", "R"},
         {"--tail", &query_.tail, "Start this many lines from the end of each rank's log", "N"}});
  }

  int run() override {
    const auto service = service_.connect();
    const auto sweep = sweep_meant(*service, job_);
    read_to_end(sweep ? service->logs(DocumentKind::Sweep, sweep->id(), query_)
                      : service->logs(DocumentKind::Job, job_, query_),
                {print});
    return 0;
  }

 private:
  std::string job_;
  LogQuery query_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> logs_command() { return std::make_unique<LogsCommand>(); }

}  // namespace muster
