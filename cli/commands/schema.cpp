#include "backends/kubernetes/crd.h"
#include "cli/commands/commands.h"
#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "common/error.h"
#include "jobspec/api/document.h"
#include "jobspec/schema/file_schema.h"

namespace muster {
namespace {

class SchemaCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"-o,--output", &form_, "json, markdown for a reference page, or crd for Kubernetes",
             "FORM"},
            {"--kind", &kind_, "TrainingJob (the default) or Sweep", "KIND"}};
  }

  int run() override {
    const std::string form = form_.value_or("json");
    if (form != "json" && form != "markdown" && form != "crd") {
      throw Error(ErrorKind::Usage, formatted("-o {}: no such form", form),
                  "use json, markdown or crd");
    }
    const bool of_sweeps = kind_ && Leaf<DocumentKind>::read(*kind_) == DocumentKind::Sweep;
    print(form == "json"  ? write_json(of_sweeps ? sweep_schema() : job_schema(), Layout::Indented)
          : form == "crd" ? write_yaml(of_sweeps ? sweep_crd() : job_crd())
                          : job_reference());
    return 0;
  }

 private:
  std::optional<std::string> form_, kind_;
};

}  // namespace

std::unique_ptr<Command> schema_command() { return std::make_unique<SchemaCommand>(); }

}  // namespace muster
