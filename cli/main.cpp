#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace muster;
  return run_program(
      "muster", "Runs distributed PyTorch training, and says why when it cannot go on.",
      {{"run", "Run a job or a sweep in the foreground, with its logs and progress",
        *run_command()},
       {"submit", "Start a job that outlives this shell, and print its id", *submit_command()},
       {"status", "Show a job or a sweep's leaderboard, or list them all", *status_command()},
       {"wait", "Wait for a job to end, and exit as `run` would", *wait_command()},
       {"logs", "Print what a job's ranks printed", *logs_command()},
       {"why", "Say why a job failed, or what it waits for", *why_command()},
       {"cancel", "Stop a job", *cancel_command()},
       {"metrics", "Print the history of a job's metrics", *metrics_command()},
       {"resume", "Go on with a sweep whose driver has gone", *resume_command()},
       {"pull", "Fetch the results of a job that ran over ssh", *pull_command()},
       {"validate", "Check a job file", *validate_command()},
       {"plan", "Show each rank's node, GPUs and command", *plan_command()},
       {"render", "Print what would be submitted to the backend", *render_command()},
       {"schema", "Print the JSON Schema of job files", *schema_command()},
       {"serve", "Serve the REST API", *serve_command()},
       {"operator", "Run TrainingJobs and Sweeps on Kubernetes", *operator_command()},
       {"drive", "Drive a sweep; muster starts this itself", *drive_command()}},
      argc, argv);
}
