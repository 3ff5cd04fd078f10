#include "cli/commands.h"
#include "common/error.h"
#include "common/json.h"
#include "jobspec/job.h"

namespace muster {
namespace {

class SchemaCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"-o,--output", &form_, "json, or markdown for a reference page", "FORM"}};
  }

  int run() override {
    const std::string form = form_.value_or("json");
    if (form != "json" && form != "markdown") {
      throw Error(Fault::Usage, formatted("-o {}: no such form", form), "use json or markdown");
    }
    print(form == "json" ? write_json(job_schema(), Layout::Indented) : job_reference());
    return 0;
  }

 private:
  std::optional<std::string> form_;
};

}  // namespace

std::unique_ptr<Command> schema_command() { return std::make_unique<SchemaCommand>(); }

}  // namespace muster
