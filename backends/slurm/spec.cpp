#include "backends/slurm/spec.h"

#include <array>
#include <csignal>

namespace muster {

MUSTER_ENUM_NAMES(CpuBind, "none", "ranks");
MUSTER_ENUM_NAMES(WarningSignal, "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGINT");
MUSTER_ENUM_NAMES(ContainerRuntime, "apptainer", "singularity", "pyxis");

int number_of(WarningSignal signal) {
  return std::array{SIGTERM, SIGUSR1, SIGUSR2, SIGINT}.at(static_cast<std::size_t>(signal));
}

SbatchOption SbatchOption::parse(std::string_view text) {
  text = trim(text);
  const auto separator = text.find_first_of("= ");
  if (separator == std::string_view::npos) return {std::string(text)};
  return {std::string(text.substr(0, separator)), std::string(trim(text.substr(separator + 1)))};
}

Type SlurmMail::describe() {
  using S = SlurmMail;
  return record<S>("SlurmMail", "Mail from Slurm about the job.",
                   {field("user", &S::user, "The address. By default, the submitter."),
                    field("types", &S::types, "As for `--mail-type`. By default, END and FAIL.")});
}

Type SlurmContainer::describe() {
  using S = SlurmContainer;
  return record<S>(
      "SlurmContainer", "A container for each node's agent, `setup` and ranks.",
      {field("runtime", &S::runtime, "What starts it."),
       field("image", &S::image, "A file, or a reference that the runtime understands.").required(),
       field("mounts", &S::mounts,
             "SOURCE[:TARGET[:FLAGS]]. muster adds its own folders, `workingDir`, `checkpointDir` "
             "and the runtime's data and model."),
       field("options", &S::options,
             "More words for `apptainer exec`, or for `srun` with Pyxis.")});
}

Type SlurmRenewal::describe() {
  using S = SlurmRenewal;
  return record<S>(
      "SlurmRenewal", "Training for longer than one `timeLimit`.",
      {field("warning", &S::warning,
             "How long before the limit the ranks are told to save and exit."),
       field("signal", &S::signal, "How they are told."),
       field("maxLaunches", &S::max_launches, "After this many launches, the limit ends the job.")
           .between(2, 10000)});
}

Type SlurmSpec::describe() {
  using S = SlurmSpec;
  return record<S>(
      "Slurm", "What applies when the job runs on Slurm.",
      {field("partition", &S::partition, "As for `sbatch --partition`."),
       field("account", &S::account, "As for `--account`."),
       field("qos", &S::qos, "As for `--qos`."),
       field("constraint", &S::constraint, "As for `--constraint`."),
       field("gpuType", &S::gpu_type, "The type of GPU to ask for, such as `a100`."),
       field("exclude", &S::exclude, "Nodes to avoid, such as `gpu[03-05],gpu09`."),
       field("dependency", &S::dependency, "As for `--dependency`."),
       field("mail", &S::mail, "Mail from Slurm."),
       field("cpuBind", &S::cpu_bind,
             "With `ranks`, each rank is pinned to its share of the node's allocated CPUs."),
       field("options", &S::options, "Any other options of sbatch, by their long names."),
       field("rankEnv", &S::rank_env,
             "Give each rank its own SLURM_PROCID, SLURM_LOCALID and SLURM_NTASKS, for scripts "
             "that read them."),
       field("container", &S::container, "Run in Apptainer or Pyxis."),
       field("requeueAtTimeLimit", &S::requeue_at_time_limit,
             "Warn the ranks before Slurm's time limit, and requeue the job.")});
}

}  // namespace muster
