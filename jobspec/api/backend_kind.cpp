#include "common/sequences.h"
#include "jobspec/api/backend_definition.h"

namespace muster {

BackendKind::BackendKind() : BackendKind(registered_backends().front()) {}

const Capabilities& BackendKind::capabilities() const { return definition_->capabilities; }

std::optional<EnclosingAllocation> BackendKind::allocation_in(
    const Environment& environment) const {
  if (definition_->allocation_in == nullptr) return std::nullopt;
  return definition_->allocation_in(environment);
}

const std::string& name_of(BackendKind backend) { return backend.definition().name; }

const Strings& names_of(BackendKind /*unused*/) {
  static const Strings names = [] {
    Strings all;
    for (const BackendKind backend : registered_backends()) all.push_back(name_of(backend));
    return all;
  }();
  return names;
}

BackendKind Leaf<BackendKind>::read(const Value& value) {
  return registered_backends()[read_choice(value, names_of(BackendKind{}))];
}
Value Leaf<BackendKind>::write(const BackendKind& from) { return name_of(from); }
Value Leaf<BackendKind>::schema() { return choice_schema(names_of(BackendKind{})); }

std::vector<const SpecSection*> spec_sections() {
  std::vector<const SpecSection*> sections;
  for (const BackendKind backend : registered_backends()) {
    if (const SpecSection* section = backend.definition().spec_section) sections.push_back(section);
  }
  return sections;
}

std::vector<PathField> paths_in(BackendSections& sections) {
  std::vector<PathField> paths;
  for (const SpecSection* section : spec_sections()) append(paths, section->paths(sections));
  return paths;
}

NodeTraits node_traits(const JobSpec& spec) {
  const SpecSection* section = spec.backend.definition().spec_section;
  return section != nullptr ? section->node_traits(spec) : NodeTraits{};
}

}  // namespace muster
