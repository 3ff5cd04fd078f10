#pragma once

#include <memory>

#include "common/command_line.h"

namespace muster {

// Each is in the file of its name.
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> submit_command();
std::unique_ptr<Command> status_command();
std::unique_ptr<Command> wait_command();
std::unique_ptr<Command> logs_command();
std::unique_ptr<Command> why_command();
std::unique_ptr<Command> attach_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> cancel_command();
std::unique_ptr<Command> delete_command();
std::unique_ptr<Command> rerun_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> metrics_command();
std::unique_ptr<Command> profile_command();
std::unique_ptr<Command> nodes_command();
std::unique_ptr<Command> resume_command();
std::unique_ptr<Command> pull_command();
std::unique_ptr<Command> init_command();
std::unique_ptr<Command> import_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> validate_command();
std::unique_ptr<Command> plan_command();
std::unique_ptr<Command> render_command();
std::unique_ptr<Command> schema_command();
std::unique_ptr<Command> serve_command();
std::unique_ptr<Command> operator_command();
std::unique_ptr<Command> drive_command();
// These describe `all`, which must outlive them.
std::unique_ptr<Command> completion_command(const std::vector<Subcommand>& all);
std::unique_ptr<Command> man_command(const std::vector<Subcommand>& all);

}  // namespace muster
