#include "backends/slurm/allocation.h"
#include "backends/slurm/script.h"
#include "backends/slurm/settings.h"
#include "common/doc/yaml.h"
#include "common/sequences.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/rank_environment.h"

namespace muster {
namespace {

// Anything else is a reference to a registry.
bool is_image_file(const std::string& image) {
  return !contains(image, "://") && (image.starts_with('.') || image.starts_with('~') ||
                                     image.ends_with(".sif") || image.ends_with(".sqsh"));
}

class SlurmSection : public SpecSection {
 public:
  [[nodiscard]] const Type& type() const override { return section_type<SlurmSpec>(); }

  void check(const JobSpec& spec, Problems& problems) const override {
    append(problems, validate_slurm(spec));
  }

  void check_sweep(const SweepSpec& spec, Problems& problems) const override {
    if (!spec.shares_an_allocation()) return;
    if (spec.job.outlives_a_node()) {
      problems.push_back({spec.job.spare_nodes > 0 ? "spec.job.spareNodes" : "spec.job.minNodes",
                          "a trial has a fixed part of the sweep's allocation",
                          "set `allocation: {perTrial: true}`"});
    }
    if (!slurm_of(spec.job).requeue_at_time_limit) return;
    problems.push_back({"spec.job.slurm.requeueAtTimeLimit",
                        "a trial cannot requeue the sweep's allocation",
                        "set `allocation: {perTrial: true}`"});
  }

  std::vector<PathField> paths(BackendSections& sections) const override {
    auto* slurm = sections.find<SlurmSpec>();
    if (slurm == nullptr || !slurm->container) return {};
    auto& [runtime, image, mounts, options] = *slurm->container;
    std::vector<PathField> paths{{"slurm.container.image", &image}};
    if (!is_image_file(image)) paths[0].local_part.reset();
    for (std::size_t i = 0; i < mounts.size(); ++i)
      paths.push_back(
          {formatted("slurm.container.mounts[{}]", i), &mounts[i], mounts[i].find(':')});
    return paths;
  }

  void mask_secrets(BackendSections& sections, SecretMasker& masker) const override {
    auto* slurm = sections.find<SlurmSpec>();
    if (slurm == nullptr) return;
    masker.mask_command(slurm->options);
    if (!slurm->container) return;
    masker.mask_within(slurm->container->image);
    masker.mask_command(slurm->container->options);
  }

  [[nodiscard]] bool needs_each_rank(const JobSpec& spec) const override {
    return slurm_of(spec).rank_env || slurm_of(spec).cpu_bind == CpuBind::Ranks;
  }

  [[nodiscard]] NodeTraits node_traits(const JobSpec& spec) const override {
    return {.in_container = slurm_of(spec).container.has_value()};
  }

  // Slurm's own describe the agents, one to a node, and would mislead a script that looks for them.
  void set_rank_variables(const JobSpec& spec, Environment& environment) const override {
    hide_started_ranks(environment);
    if (!slurm_of(spec).rank_env) return;
    environment["SLURM_PROCID"] = environment["RANK"];
    environment["SLURM_LOCALID"] = environment["LOCAL_RANK"];
    environment["SLURM_NTASKS"] = environment["SLURM_NPROCS"] = environment["WORLD_SIZE"];
    environment["SLURM_NTASKS_PER_NODE"] = environment["LOCAL_WORLD_SIZE"];
  }
};

void read_template(const fs::path& path, SlurmSettings& settings, Problems& problems) {
  const auto text = read_file(path, kMaxDocumentBytes);
  settings.template_text = text.value_or("");
  const Strings missing = missing_placeholders(settings.template_text);
  if (missing.empty()) return;
  problems.push_back({"slurm.template",
                      path.string() + (text ? " lacks " + join(missing, ", ") : " does not exist"),
                      "start from a copy of muster's slurm/job.sbatch.in"});
}

class SlurmProfile : public ProfileSection {
 public:
  [[nodiscard]] const Type& type() const override { return section_type<SlurmSettings>(); }

  void load(BackendSections& sections, const ResolvePath& resolve,
            Problems& problems) const override {
    auto& settings = sections.edit<SlurmSettings>();
    if (settings.poll_interval < 1s)
      problems.push_back({"slurm.pollInterval", "this is too short", "use 1s or more"});
    if (!settings.template_path.empty())
      read_template(resolve("slurm.template", settings.template_path), settings, problems);
  }
};

std::optional<EnclosingAllocation> allocation_in(const Environment& environment) {
  const auto allocation = Allocation::from(environment);
  if (!allocation) return std::nullopt;
  return {{allocation->number, allocation->in_step}};
}

}  // namespace

Type SlurmSettings::describe() {
  using S = SlurmSettings;
  return record<S>(
      "SlurmSettings", "",
      {field("pollInterval", &S::poll_interval), field("template", &S::template_path)});
}

const BackendDefinition& slurm_definition() {
  static const SlurmSection section;
  static const SlurmProfile profile;
  static const BackendDefinition definition{
      "slurm",  "Slurm",  {.shares_files = true, .has_allocations = true},
      &section, &profile, &allocation_in};
  return definition;
}

}  // namespace muster
