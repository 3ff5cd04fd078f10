#include "backends/backend.h"
#include "store/detached_start.h"
#include "tests/conformance/wrapped/spec.h"

namespace muster {
namespace {

class WrappedBackend : public Backend {
 public:
  [[nodiscard]] std::string render(const LaunchPlan& plan) const override {
    Strings command = plan.job.spec.sections.get<WrappedSpec>().wrapper;
    command.insert(command.end(), {agent_program(), "lead", "--plan", "/dev/stdin"});
    return formatted("exec {} \"$@\" <<'PLAN'\n{}\nPLAN\n", shell_join(command), to_json(plan));
  }

  JobHandle submit(const Submission& submission) override {
    const JobDirectory& directory = submission.directory;
    start_launch_here(
        directory.launch(1),
        {.command = {"sh", directory.submitted()}, .environment = submission.environment}, true);
    return {};
  }

  Observation observe(const JobDirectory& directory, const JobRecord& /*job*/) override {
    using enum Observation::State;
    return {is_locked(directory.launch(1).alive()) ? Active : Gone};
  }
};

}  // namespace

std::unique_ptr<Backend> make_wrapped_backend(const BackendContext& /*context*/) {
  return std::make_unique<WrappedBackend>();
}

}  // namespace muster
