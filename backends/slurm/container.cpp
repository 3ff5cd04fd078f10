#include "backends/slurm/options.h"
#include "backends/slurm/script.h"
#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

// By the field that names each.
Environment folders_of(const JobSpec& spec) {
  Environment folders{{"workingDir", spec.working_dir}};
  if (!spec.checkpoint_dir.empty()) folders["checkpointDir"] = spec.checkpoint_dir;
  if (spec.runtime) {
    const Substitutions values = job_substitutions(spec, "${}", "${}");
    const std::string data = substitute(spec.runtime->data, values);
    if (!contains(data, "${")) folders["runtime.data"] = data;
    const std::string model = substitute(spec.runtime->model, values);
    if (!contains(model, "${") && is_model_file(model)) folders["runtime.model"] = model;
  }
  return folders;
}

// Pyxis lets an image's variables replace the job's, except for those that it is given by name.
Strings kept_from_the_image(const JobSpec& spec) {
  Strings names = spec.pass_env;
  if (spec.gpus_per_rank != 0.0) names.emplace(names.begin(), "CUDA_VISIBLE_DEVICES");
  return names;
}

}  // namespace

Strings container_words(const LaunchPlan& plan, const std::string& agent) {
  const JobSpec& spec = plan.job.spec;
  if (!slurm_of(spec).container) return {};
  const SlurmContainer& container = *slurm_of(spec).container;
  const bool pyxis = container.runtime == ContainerRuntime::Pyxis;
  Strings mounts;
  const auto mount = [&](const std::string& entry) {
    const std::string whole = pyxis && !contains(entry, ":") ? entry + ":" + entry : entry;
    if (entry != "/" && !contains(mounts, whole)) mounts.push_back(whole);
  };
  mount(fs::path(agent).parent_path());
  mount(fs::path(plan.dir).parent_path());
  for (const auto& [field, folder] : folders_of(spec)) mount(folder);
  for (const auto& entry : container.mounts) mount(entry);

  Strings words = pyxis ? Strings{"--container-image=" + container.image,
                                  "--container-mounts=" + join(mounts, ",")}
                        : Strings{name_of(container.runtime), "exec", "--bind", join(mounts, ",")};
  if (const Strings kept = kept_from_the_image(spec); pyxis && !kept.empty())
    words.push_back("--container-env=" + join(kept, ","));
  if (!pyxis && spec.gpus_per_rank != 0.0 && !contains(container.options, "--rocm"))
    words.emplace_back("--nv");
  words.insert(words.end(), container.options.begin(), container.options.end());
  if (!pyxis) words.push_back(container.image);
  return words;
}

// Enroot mounts the GPUs' driver as these say, and only NVIDIA's own images set them.
Environment container_variables(const JobSpec& spec, const Environment& environment) {
  const auto& container = slurm_of(spec).container;
  if (!container || container->runtime != ContainerRuntime::Pyxis) return {};
  Environment variables;
  if (spec.gpus_per_node() > 0 || !gpus_in_gres(slurm_of(spec)).empty()) {
    variables = {{"NVIDIA_VISIBLE_DEVICES", "all"},
                 {"NVIDIA_DRIVER_CAPABILITIES", "compute,utility,video"}};
  } else if (spec.gpus_per_rank == 0.0) {
    variables = {{"NVIDIA_VISIBLE_DEVICES", "void"}};  // The node may have no driver.
  }
  std::erase_if(variables, [&](const auto& it) { return environment.contains(it.first); });
  for (const auto& [name, value] : spec.env) {
    if (name.starts_with("NVIDIA_") && !contains(value, "${")) variables[name] = value;
  }
  return variables;
}

Problems check_container(const JobSpec& spec) {
  Problems problems;
  if (!slurm_of(spec).container) return problems;
  for (const auto& [field, folder] : folders_of(spec)) {
    if (folder.find_first_of(",:\n") == std::string::npos) continue;
    problems.push_back(
        {"spec." + field,
         "a path with a comma, a colon or a line break cannot be mounted in a container",
         "use a symbolic link with a plainer name"});
  }
  return problems;
}

}  // namespace muster
