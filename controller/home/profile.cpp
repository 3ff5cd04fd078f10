#include "controller/home/profile.h"

#include "backends/slurm/script.h"
#include "common/doc/yaml.h"
#include "common/http/message.h"
#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

// Paths may use ${VARIABLES} and ~, and start at the file that names them.
fs::path resolve_path(const Value& document, const char* field, const std::string& text,
                      const Environment& environment, Problems& problems) {
  const std::string written = text.starts_with("~/") ? "${HOME}" + text.substr(1) : text;
  const std::string expanded = substitute(written, environment);
  if (contains(expanded, "$")) {
    problems.push_back({field, formatted("`{}` names a variable that is not set", printable(text)),
                        "set it, and write it with braces, as in ${USER}"});
  }
  const fs::path file = *position_of(document, field).source;
  return (fs::absolute(file).parent_path() / expanded).lexically_normal();
}

void read_template(const fs::path& path, SlurmSettings& settings, Problems& problems) {
  const auto text = read_file(path, kMaxDocumentBytes);
  settings.template_text = text.value_or("");
  const Strings missing = missing_placeholders(settings.template_text);
  if (missing.empty()) return;
  problems.push_back({"slurm.template",
                      path.string() + (text ? " lacks " + join(missing, ", ") : " does not exist"),
                      "start from a copy of muster's slurm/job.sbatch.in"});
}

void check_values(const Profile& profile, Problems& problems) {
  if (profile.format != kFormat) {
    problems.push_back(
        {"format", formatted("this muster reads format {}", kFormat), "use a newer muster"});
  }
  if (profile.slurm.poll_interval < 1s) {
    problems.push_back({"slurm.pollInterval", "this is too short", "use 1s or more"});
  }
  if (!profile.defaults.is(Value::Kind::Null)) {
    JobSpec spec;
    decode(profile.defaults, type_of<JobSpec>(), &spec, Unknown::Refuse, problems, "defaults");
  }
  try {
    if (!profile.report_to.empty()) Url::parse(profile.report_to);
  } catch (const Error& error) {
    problems.push_back({"reportTo", error.what(), error.fix()});
  }
}

std::vector<fs::path> profile_files() {
  std::vector<fs::path> files;
  if (const auto named = setting("MUSTER_PROFILE")) {
    if (!path_exists(*named)) {
      throw Error(ErrorKind::Usage,
                  formatted("MUSTER_PROFILE names {}, which does not exist", *named),
                  "correct it, or unset it");
    }
    files.emplace_back(*named);
  }
  const auto config =
      setting("XDG_CONFIG_HOME").value_or(setting("HOME").value_or("") + "/.config");
  for (const fs::path folder : {config, std::string("/etc")}) {
    if (path_exists(folder / "muster/profile.yaml"))
      files.push_back(folder / "muster/profile.yaml");
  }
  return files;
}

}  // namespace

Type Profile::describe() {
  using S = Profile;
  return record<S>(
      "Profile", "",
      {field("format", &S::format), field("home", &S::home), field("reportTo", &S::report_to),
       field("defaults", &S::defaults), field("slurm", &S::slurm)});
}

Profile load_profile(const std::vector<fs::path>& files, const Environment& environment) {
  Problems problems;
  Value document;
  for (const auto& file : files) {
    merge_defaults(document,
                   parse_yaml(read_file(file, kMaxDocumentBytes + 1).value_or(""), file, problems));
  }
  Profile profile;
  if (document.is(Value::Kind::Null)) return profile;
  decode(document, type_of<Profile>(), &profile, Unknown::Refuse, problems);
  check_values(profile, problems);
  if (!profile.home.empty())
    profile.home = resolve_path(document, "home", profile.home, environment, problems);
  if (const std::string& path = profile.slurm.template_path; !path.empty()) {
    read_template(resolve_path(document, "slurm.template", path, environment, problems),
                  profile.slurm, problems);
  }
  refuse_if(std::move(problems), document);
  return profile;
}

const Profile& site_profile() {
  static const Profile profile = load_profile(profile_files(), current_environment());
  return profile;
}

}  // namespace muster
