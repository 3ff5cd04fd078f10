#include "cli/commands/commands.h"

int main(int argc, char** argv) {
  using namespace muster;
  std::vector<std::unique_ptr<Command>> owned;
  std::vector<Subcommand> all;
  const auto add = [&](const char* name, const char* help, std::unique_ptr<Command> command) {
    all.push_back({name, help, *owned.emplace_back(std::move(command))});
  };
  add("run", "Run a job or a sweep in the foreground, with its logs and progress", run_command());
  add("submit", "Start a job that outlives this shell, and print its id", submit_command());
  add("status", "Show a job or a sweep's leaderboard, or list them all", status_command());
  add("wait", "Wait for a job to end, and exit as `run` would", wait_command());
  add("logs", "Print what a job's ranks printed", logs_command());
  add("why", "Say why a job failed, or what it waits for", why_command());
  add("attach", "Connect to a rank's debugger, and see its output", attach_command());
  add("inspect", "Say where a running job that muster did not start is stuck", inspect_command());
  add("cancel", "Stop a job", cancel_command());
  add("delete", "Delete jobs that have ended, with their logs", delete_command());
  add("rerun", "Start a job again as a new one, and print its id", rerun_command());
  add("compare", "Show jobs' metrics side by side, and what differs", compare_command());
  add("metrics", "Print the history of a job's metrics", metrics_command());
  add("profile", "Say where a job's steps go, and what holds them back", profile_command());
  add("nodes", "List the nodes that jobs avoid, or forget one", nodes_command());
  add("resume", "Go on with a sweep whose driver has gone", resume_command());
  add("pull", "Fetch the results of a job that ran over ssh", pull_command());
  add("init", "Write a commented job file to start from", init_command());
  add("import", "Print a Kubeflow PyTorchJob as a TrainingJob", import_command());
  add("doctor", "Check that training can run, with a real all-reduce", doctor_command());
  add("validate", "Check a job file", validate_command());
  add("plan", "Show each rank's node, GPUs and command", plan_command());
  add("render", "Print what would be submitted to the backend", render_command());
  add("schema", "Print the JSON Schema of job files", schema_command());
  add("serve", "Serve the REST API and the dashboard", serve_command());
  add("operator", "Run TrainingJobs and Sweeps on Kubernetes", operator_command());
  add("completion", "Print a shell's completion script", completion_command(all));
  add("man", "Print the manual page, for `man -l -`", man_command(all));
  add("drive", "", drive_command());
  return run_program("muster",
                     "Runs distributed PyTorch training, and says why when it cannot go on.", all,
                     argc, argv);
}
