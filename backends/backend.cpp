#include "backends/backend.h"

#include "common/process.h"

namespace muster {

std::string agent_program() {
  return fs::path(own_program_path()).replace_filename("muster-agent");
}

}  // namespace muster
