// The part of a backend that every program knows: its name, its capabilities and its sections of
// the spec and the profile. It is linked into muster-agent too, so it may use no YAML, TLS or
// SQLite.
#pragma once

#include "jobspec/api/sweep.h"

namespace muster {

// A path that is settled when the job is loaded.
struct PathField {
  std::string name;  // from `spec` down
  std::string* path;
  // How much of it names a file of this machine, and is made absolute. Nothing if none of it does.
  std::optional<std::size_t> local_part = std::string::npos;
  bool is_copied = false;  // into the job's copy, beside `workingDir`
};

// Each of these replaces the secrets that it finds.
class SecretMasker {
 public:
  virtual ~SecretMasker() = default;
  virtual void mask_within(std::string& text) = 0;
  virtual void mask_command(Strings& words) = 0;
  // All of it, if `name` is that of a secret.
  virtual void mask_tree(Value& value, const std::string& name) = 0;
};

// What a job asks of the places where its agents run.
struct NodeTraits {
  std::string host = {};  // if the job names the one machine that it runs on
  bool in_container = false;
  bool on_host_network = false;
  bool has_working_dir = false;  // of its container's, where its code is taken to be
};

// A backend's section of the spec, such as `slurm:`.
class SpecSection {
 public:
  virtual ~SpecSection() = default;

  // section_type<T>(), where T declares the fields and their defaults.
  [[nodiscard]] virtual const Type& type() const = 0;

  // These are called whichever backend the job has, since a job may hold a section for each.
  virtual void check(const JobSpec& spec, Problems& problems) const = 0;
  virtual void check_sweep(const SweepSpec& /*spec*/, Problems& /*problems*/) const {}
  virtual std::vector<PathField> paths(BackendSections& /*sections*/) const { return {}; }
  virtual void mask_secrets(BackendSections& /*sections*/, SecretMasker& /*masker*/) const {}
  // Whether it asks for something that muster can do only if it starts each rank itself.
  [[nodiscard]] virtual bool needs_each_rank(const JobSpec& /*spec*/) const { return false; }

  // These are called only for the job's own backend.
  [[nodiscard]] virtual NodeTraits node_traits(const JobSpec& /*spec*/) const { return {}; }
  // `environment` is a rank's, with RANK and the others set.
  virtual void set_rank_variables(const JobSpec& /*spec*/, Environment& /*environment*/) const {}
};

// A backend's section of the site's profile.
class ProfileSection {
 public:
  // Makes absolute a path that the profile gives in `field`.
  using ResolvePath = std::function<fs::path(const char* field, const std::string& path)>;

  virtual ~ProfileSection() = default;
  [[nodiscard]] virtual const Type& type() const = 0;
  // Checks it, and reads the files that it names.
  virtual void load(BackendSections& sections, const ResolvePath& resolve,
                    Problems& problems) const = 0;
};

struct BackendDefinition {
  std::string name;   // in `spec.backend`, and of its sections
  std::string title;  // in a sentence
  Capabilities capabilities;
  const SpecSection* spec_section = nullptr;
  const ProfileSection* profile_section = nullptr;
  // If it has allocations.
  std::optional<EnclosingAllocation> (*allocation_in)(const Environment&) = nullptr;
};

// Those of all registered backends.
std::vector<const SpecSection*> spec_sections();
std::vector<PathField> paths_in(BackendSections& sections);
NodeTraits node_traits(const JobSpec& spec);

// The type of a field that reads and writes the `Section` of a BackendSections.
template <class Section>
const Type& section_type() {
  static const Type* const type = new Type{
      .shape = Type::Shape::Optional,
      .element = &type_of<Section>(),
      .add = [](void* into, const std::string&) -> void* {
        return &static_cast<BackendSections*>(into)->edit<Section>();
      },
      .each =
          [](const void* from, const Type::Visit& visit) {
            if (const auto* held = static_cast<const BackendSections*>(from)->find<Section>())
              visit({}, held);
          }};
  return *type;
}

// The fields of a `Document` that holds one `section` for each backend that declares it.
template <class Document, class Section>
std::vector<Field> section_fields(const Section* BackendDefinition::*section) {
  std::vector<Field> fields;
  for (const BackendKind backend : registered_backends()) {
    const Section* declared = backend.definition().*section;
    if (declared == nullptr) continue;
    fields.push_back({name_of(backend), formatted("For the `{}` backend.", name_of(backend)),
                      &declared->type(),
                      [](void* in) -> void* { return &static_cast<Document*>(in)->sections; }});
  }
  return fields;
}

}  // namespace muster
