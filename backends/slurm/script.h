// What muster asks of sbatch and srun. No I/O.
#pragma once

#include <string>

#include "backends/slurm/spec.h"
#include "jobspec/api/records.h"
#include "jobspec/api/sweep.h"

namespace muster {

// Prints what backends/slurm/slurm_control.h reads, once it is given a job.
constexpr const char* kAskCommand =
    "squeue --noheader --states=all "
    "--Format=State:|,Reason:|,RestartCnt:|,PreemptTime:|,TimeLimit:|,TimeLeft:|";

std::string_view default_template();
// The placeholders that `text` should have and has not.
Strings missing_placeholders(std::string_view text);

std::string render_script(const LaunchPlan& plan, const std::string& agent, std::string_view text);

// For a sweep's allocation: the same template, with `driver` in the leader's place.
std::string render_sweep_script(const SweepSpec& spec, const std::string& id, const Strings& driver,
                                std::string_view text);

// Submits nothing, and succeeds if the job could get so many of the nodes that are up.
Strings trial_submission(const JobSpec& spec, int nodes, const std::string& excluded);
// The nodes that a batch script's own directives keep it off, as for --exclude.
std::string excluded_by(std::string_view script);

// "2", or "a100:2".
std::string gpu_request(const JobSpec& spec);
// A node's, as for --mem. The spec must set it.
std::string memory_request(const JobSpec& spec);
// What goes between srun's own options and the agent, to put the agent in the job's container.
Strings container_words(const LaunchPlan& plan, const std::string& agent);
// What to add to srun's `environment`, for the container's runtime to read.
Environment container_variables(const JobSpec& spec, const Environment& environment);
// Paths that a list of mounts cannot express.
Problems check_container(const JobSpec& spec);
// Versions of Slurm differ in how often they take a backslash for an escape.
inline bool can_be_named_to_slurm(const std::string& path) { return !contains(path, "\\"); }
// For --output, where % has a meaning. A leader opens for itself what cannot be named.
std::string literal_file_name(const std::string& path);

}  // namespace muster
