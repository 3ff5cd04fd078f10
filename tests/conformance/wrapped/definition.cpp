#include "jobspec/api/backend_definition.h"
#include "tests/conformance/wrapped/spec.h"

namespace muster {
namespace {

class WrappedSection : public SpecSection {
 public:
  [[nodiscard]] const Type& type() const override { return section_type<WrappedSpec>(); }

  void check(const JobSpec& spec, Problems& problems) const override {
    const auto* given = spec.sections.find<WrappedSpec>();
    if (given == nullptr || (!given->wrapper.empty() && !given->wrapper[0].empty())) return;
    problems.push_back({"spec.wrapped.wrapper", "it names no program", "write it as [nice]"});
  }
};

}  // namespace

Type WrappedSpec::describe() {
  return record<WrappedSpec>(
      "Wrapped", "What applies when the job runs under a wrapper.",
      {field("wrapper", &WrappedSpec::wrapper, "A command that runs the words after it.")});
}

const BackendDefinition& wrapped_definition() {
  static const WrappedSection section;
  static const BackendDefinition definition{
      "wrapped", "a wrapper", {.shares_files = true}, &section};
  return definition;
}

}  // namespace muster
