#include "backends/slurm/commands.h"

#include <algorithm>

#include "common/error.h"

namespace muster {
namespace {

constexpr Duration kPatience = 60s;

// "sbatch: error: invalid partition\nsbatch: error: ..." as one line.
std::string complaint(const std::string& program, const Captured& result) {
  Strings parts;
  for (const auto& line : split(result.errors, '\n')) {
    const std::string part(trim(replace_all(replace_all(line, program + ": ", ""), "error: ", "")));
    if (!part.empty() && !contains(parts, part)) parts.push_back(printable(part));
  }
  return parts.empty() ? "it " + result.status.describe() : shorten(join(parts, "; "), 500);
}

bool lists_a_job(const std::string& listing) {
  return std::ranges::any_of(split(listing, '\n'), [](const std::string& line) {
    return parse_integer(line.substr(0, line.find('|'))).has_value();
  });
}

}  // namespace

Environment clean_for_slurm(Environment environment) {
  std::erase_if(environment, [](const auto& entry) {
    return matches_any(entry.first,
                       {"SLURM_*", "SLURMD_*", "SBATCH_*", "SRUN_*", "SQUEUE_*", "SCANCEL_*"}) &&
           !matches_any(entry.first, {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"});
  });
  return environment;
}

std::string run_slurm(const Spawn& command) {
  const std::string& program = command.command[0];
  Captured result;
  try {
    result = capture(command, kPatience);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound) throw;
    throw Error(ErrorKind::Usage, error.what(),
                "run muster on a Slurm login node, or use --backend local");
  }
  // When the user cannot be looked up, squeue lists nothing and exits 0, as if all jobs had gone.
  const bool blind =
      program == "squeue" && contains(result.errors, "Invalid user") && !lists_a_job(result.output);
  if (result.status.ok() && !blind) return result.output;
  const std::string said = complaint(program, result);
  for (const char* sign :
       {"Unable to contact", "timed out", "Zero Bytes", "onnect failure", "Communication"}) {
    if (contains(said, sign) || blind || result.status.signal != 0) {
      throw Error(ErrorKind::Unavailable, formatted("Slurm did not answer {}: {}", program, said),
                  "try again when `sinfo` works");
    }
  }
  throw Error(ErrorKind::Usage, formatted("{} refused: {}", program, said),
              program == "sbatch"
                  ? "`muster render` shows what the job asks for, and `sinfo` what there is"
                  : "");
}

std::string run_slurm(const Strings& command) {
  return run_slurm({.command = command, .environment = clean_for_slurm(current_environment())});
}

Strings allocated_hosts(const Environment& environment) {
  const std::string list = lookup(environment, "SLURM_JOB_NODELIST").value_or("");
  return split(trim(run_slurm(Strings{"scontrol", "show", "hostnames", list})), '\n');
}

}  // namespace muster
