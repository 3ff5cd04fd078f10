#include "cli/commands.h"
#include "common/error.h"
#include "common/json.h"
#include "common/yaml.h"
#include "jobspec/crd.h"
#include "jobspec/job.h"

namespace muster {
namespace {

class SchemaCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"-o,--output", &form_, "json, markdown for a reference page, or crd for Kubernetes",
             "FORM"}};
  }

  int run() override {
    const std::string form = form_.value_or("json");
    if (form != "json" && form != "markdown" && form != "crd") {
      throw Error(Fault::Usage, formatted("-o {}: no such form", form),
                  "use json, markdown or crd");
    }
    print(form == "json"  ? write_json(job_schema(), Layout::Indented)
          : form == "crd" ? write_yaml(job_crd())
                          : job_reference());
    return 0;
  }

 private:
  std::optional<std::string> form_;
};

}  // namespace

std::unique_ptr<Command> schema_command() { return std::make_unique<SchemaCommand>(); }

}  // namespace muster
