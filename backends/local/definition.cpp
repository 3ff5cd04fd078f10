#include "jobspec/api/backend_definition.h"

namespace muster {

const BackendDefinition& local_definition() {
  static const BackendDefinition definition{
      .name = "local",
      .title = "this machine",
      .capabilities = {.runs_here = true, .shares_files = true}};
  return definition;
}

}  // namespace muster
