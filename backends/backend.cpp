#include "backends/backend.h"

#include "common/process.h"

namespace muster {

Type Receipt::describe() {
  return record<Receipt>("Receipt", "",
                         {field("format", &Receipt::format), field("handle", &Receipt::handle)});
}

std::string agent_program() {
  return fs::path(own_program_path()).replace_filename("muster-agent");
}

}  // namespace muster
