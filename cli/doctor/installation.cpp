#include "cli/doctor/installation.h"

#include <unistd.h>

#include "backends/backend.h"
#include "common/command_line.h"
#include "common/os/process.h"
#include "controller/home/job_store.h"
#include "store/private_home.h"

namespace muster {

Finding check_installation() {
  return attempt("muster", "set MUSTER_HOME to a folder of your own", [] {
    constexpr const char* kReinstall = "install muster again; its programs must stay side by side";
    if (access(agent_program().c_str(), X_OK) != 0)
      throw Error(ErrorKind::System, agent_program() + " is missing", kReinstall);
    const std::string agent(trim(capture({.command = {agent_program(), "--version"}}, 30s).output));
    if (agent != "muster-agent " + version())
      throw Error(ErrorKind::System, formatted("{} is `{}`", agent_program(), agent), kReinstall);
    const fs::path home = default_home();
    check_private(home);
    make_directories(home);
    if (access(home.c_str(), W_OK) != 0) throw system_error("write " + home.string());
    return formatted("{}, with its jobs in {}", version(), home.string());
  });
}

}  // namespace muster
