#include "backends/ssh/spec.h"

#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/path_pattern.h"

namespace muster {
namespace {

class SshSection : public SpecSection {
 public:
  [[nodiscard]] const Type& type() const override { return section_type<SshSpec>(); }

  void check(const JobSpec& spec, Problems& problems) const override {
    const auto& [host, include, options, dir] = ssh_of(spec);
    if (spec.backend == BackendKind(ssh_definition()) && host.empty()) {
      problems.push_back({"spec.ssh.host", "a job over ssh needs a host",
                          "set `ssh.host` to what you would write after `ssh`, such as me@box"});
    } else if (host.starts_with('-') || contains(host, " ") || printable(host) != host) {
      problems.push_back({"spec.ssh.host", Value(host).describe() + " is not the name of a host",
                          "write it as me@box; ssh's options go in `ssh.options`"});
    }
    if (printable(dir) != dir)
      problems.push_back({"spec.ssh.dir", "the path has a control character", "remove it"});
    if (!references_of_path(dir).empty()) {
      problems.push_back({"spec.ssh.dir", "this path takes no references or variables",
                          "write it out; it may start with ~/"});
    }
  }

  std::vector<PathField> paths(BackendSections& sections) const override {
    auto* ssh = sections.find<SshSpec>();
    std::vector<PathField> paths;
    for (std::size_t i = 0; ssh != nullptr && i < ssh->include.size(); ++i)
      paths.push_back(
          {.name = formatted("ssh.include[{}]", i), .path = &ssh->include[i], .is_copied = true});
    return paths;
  }

  [[nodiscard]] NodeTraits node_traits(const JobSpec& spec) const override {
    return {.host = ssh_of(spec).host};
  }
};

}  // namespace

Type SshSpec::describe() {
  using S = SshSpec;
  return record<S>(
      "Ssh", "What applies when the job runs on another machine, over ssh.",
      {field("host", &S::host, "As for `ssh`: `me@box`, or a `Host` of your ssh config."),
       field("include", &S::include,
             "Files and folders to ship besides `workingDir`, whatever .gitignore says."),
       field("options", &S::options, "More arguments for `ssh`, such as `[-p, \"2222\"]`."),
       field("dir", &S::dir,
             "Where muster keeps its files there. By default `~/.local/state/muster/remote`.")});
}

const BackendDefinition& ssh_definition() {
  static const SshSection section;
  static const BackendDefinition definition{"ssh", "ssh", {.ships_files = true}, &section};
  return definition;
}

}  // namespace muster
