#include "backends/slurm/options.h"
#include "backends/slurm/spec.h"
#include "jobspec/validate/spec_checks.h"

namespace muster {
namespace {

// Options that would undo what muster asks for, each with what to do instead.
const std::map<std::string, std::string> kOwnOptions{
    {"--nodes", "set `nodes`"},
    {"--ntasks", "set `nodes` and `ranksPerNode`"},
    {"--ntasks-per-node", "set `ranksPerNode`"},
    {"--ntasks-per-gpu", "set `gpusPerRank`"},
    {"--gpus-per-task", "set `gpusPerRank`"},
    {"--cpus-per-task", "set `cpusPerRank`"},
    {"--time", "set `timeLimit`"},
    {"--job-name", "set `metadata.name`"},
    {"--chdir", "set `workingDir`"},
    {"--output", "remove it; logs are in the job's directory"},
    {"--error", "remove it; logs are in the job's directory"},
    {"--open-mode", "remove it; logs are appended"},
    {"--export", "set `env` or `passEnv`"},
    {"--requeue", "set `failurePolicy.maxDisruptions`"},
    {"--no-requeue", "set `failurePolicy.maxDisruptions: 0`"},
    {"--no-kill", "set `spareNodes` or `minNodes`"},
    {"--batch", "remove it; the leader runs on the first node"},
    {"--array", "submit one job for each"},
    {"--wrap", "set `shell`"},
    {"--wait", "use `muster run`"},
    {"--test-only", "pipe `muster render` to `sbatch --test-only`"}};

// Those whose values muster reads.
const Strings kReadOptions{"--gres", "--clusters"};

// Each of these is also a field, and one of the two would silently win.
Strings options_from_fields(const JobSpec& spec) {
  const SlurmSpec& slurm = slurm_of(spec);
  Strings names;
  const auto add = [&](bool given, const Strings& options) {
    if (given) names.insert(names.end(), options.begin(), options.end());
  };
  add(!slurm.partition.empty(), {"--partition"});
  add(!slurm.account.empty(), {"--account"});
  add(!slurm.qos.empty(), {"--qos"});
  add(!slurm.constraint.empty(), {"--constraint"});
  add(!slurm.exclude.empty(), {"--exclude"});
  add(!slurm.dependency.empty(), {"--dependency"});
  add(slurm.mail.has_value(), {"--mail-user", "--mail-type"});
  add(spec.cpus_per_rank.has_value(), {"--cpus-per-gpu"});
  add(spec.gpus_per_node() > 0, {"--gpus", "--gpus-per-node"});
  add(spec.memory_per_rank.has_value(), {"--mem", "--mem-per-cpu", "--mem-per-gpu"});
  return names;
}

// sbatch takes any unique start of a name, so --out is --output.
std::string in_full(const std::string& name, Strings guarded) {
  for (const auto& [own, fix] : kOwnOptions) guarded.push_back(own);
  const bool whole = contains(guarded, name) || name == "--gpus" || name == "--mem";
  for (const auto& full : guarded) {
    if (!whole && name.size() > 2 && full.starts_with(name)) return full;
  }
  return name;
}

class SlurmValidator : Checks {
 public:
  explicit SlurmValidator(const JobSpec& spec) : spec_(spec), slurm_(slurm_of(spec)) {}

  Problems run() {
    for (const auto& [name, text] : Environment{{"partition", slurm_.partition},
                                                {"account", slurm_.account},
                                                {"qos", slurm_.qos},
                                                {"constraint", slurm_.constraint},
                                                {"gpuType", slurm_.gpu_type},
                                                {"exclude", slurm_.exclude},
                                                {"dependency", slurm_.dependency}}) {
      check_one_line(name, text);
    }
    if (slurm_.mail) {
      check_one_line("mail.user", slurm_.mail->user);
      check_one_line("mail.types", join(slurm_.mail->types, ","));
    }
    for (std::size_t i = 0; i < slurm_.options.size(); ++i) {
      check_option(formatted("options[{}]", i), slurm_.options[i]);
    }
    check_gres();
    check_combinations();
    return std::move(problems_);
  }

 private:
  void refuse(const std::string& field, std::string what, std::string fix, Strings rests_on = {}) {
    Checks::refuse("slurm." + field, std::move(what), std::move(fix), std::move(rests_on));
  }

  void check_one_line(const std::string& field, const std::string& text) {
    if (printable(text) == text) return;
    refuse(field, "an #SBATCH line cannot hold a line break or a control character", "remove it");
  }

  void check_option(const std::string& field, const std::string& text) {
    const std::string name = in_full(SbatchOption::parse(text).name, options_from_fields(spec_));
    check_one_line(field, text);
    if (name.size() < 3 || !name.starts_with("--") ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
      refuse(field, Value(text).describe() + " is not a long option of sbatch",
             "write one option in each item, as in --exclusive or --reservation=demo");
    } else if (const auto own = kOwnOptions.find(name); own != kOwnOptions.end()) {
      refuse(field, formatted("muster decides {} itself", name), own->second);
    } else if (contains(options_from_fields(spec_), name)) {
      refuse(field, name + " is also given by a field of the job", "keep one of them");
    } else if (contains(kReadOptions, name) && option_value(slurm_, name).value_or("").empty()) {
      refuse(field, name + " has no value", "write it in the same item, after =");
    }
  }

  void check_gres() {
    const auto entries = gpus_in_gres(slurm_);
    const int needed = spec_.gpus_per_node();
    int given = 0;
    for (const GresGpus& gpus : entries) {
      given += gpus.count.value_or(entries.size() == 1 ? needed : 1);
      if (gpus.type.empty() || slurm_.gpu_type.empty() || gpus.type == slurm_.gpu_type) continue;
      refuse("gpuType", formatted("--gres asks for another type, {}", printable(gpus.type)),
             "keep one of them");
    }
    if (entries.empty() || given >= needed) return;
    refuse("options",
           formatted("--gres asks for {}, and each node's ranks need {}", counted(given, "GPU"),
                     needed),
           "write --gres=gpu, and muster fills in the number");
  }

  void check_combinations() {
    if (!slurm_.gpu_type.empty() && !spec_.gpus_per_rank) {
      refuse("gpuType", "the job asks for no GPUs", "set `gpusPerRank`", {"spec.gpusPerRank"});
    }
    if (spec_.launch == LaunchMode::Node &&
        (slurm_.rank_env || slurm_.cpu_bind == CpuBind::Ranks)) {
      refuse(slurm_.rank_env ? "rankEnv" : "cpuBind",
             "under `launch: node` the command starts the ranks, not muster", "remove it");
    }
    if (slurm_.container &&
        (slurm_.container->image.empty() || slurm_.container->image[0] == '-')) {
      refuse("container.image", Value(slurm_.container->image).describe() + " is not an image",
             "name a file, or a reference such as docker://pytorch/pytorch");
    }
    const auto& renewal = slurm_.requeue_at_time_limit;
    if (renewal && spec_.runtime && renewal->signal != WarningSignal::Term) {
      refuse("requeueAtTimeLimit.signal", "the built-in runtime saves a checkpoint on SIGTERM only",
             "remove it");
    }
    if (renewal && renewal->warning < 1s) {
      refuse("requeueAtTimeLimit.warning", "this is too short",
             "allow the time that a checkpoint takes");
    } else if (renewal && spec_.time_limit && renewal->warning >= *spec_.time_limit) {
      refuse("requeueAtTimeLimit.warning",
             formatted("a warning of {} does not fit in a time limit of {}",
                       format_duration(renewal->warning), format_duration(*spec_.time_limit)),
             "allow the time that a checkpoint takes, and well under `timeLimit`");
    }
  }

  const JobSpec& spec_;
  const SlurmSpec& slurm_;
};

}  // namespace

Problems validate_slurm(const JobSpec& spec) { return SlurmValidator(spec).run(); }

}  // namespace muster
