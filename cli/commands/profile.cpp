#include <fstream>

#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/output/profile_views.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

class ProfileCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {job_reference_option(job_),
         output_.option(),
         {"--trace", &trace_, "Also write a timeline of all ranks, for Perfetto", "FILE"}});
  }

  int run() override {
    const bool as_document = output_.wants_document();
    JobProfile profile = profile_of(service_.connect()->get(DocumentKind::Job, job_).job());
    if (trace_ && !(std::ofstream(*trace_) << write_json(profile_trace(profile)) << std::flush))
      throw system_error("write " + *trace_);
    for (RankProfile& rank : profile.ranks) rank.trace.clear();
    as_document ? output_.print(encode(profile)) : print(profile_text(profile));
    return 0;
  }

 private:
  std::string job_;
  std::optional<std::string> trace_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace muster
