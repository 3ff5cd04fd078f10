#include "controller/home/profile.h"

#include "common/doc/yaml.h"
#include "common/http/message.h"
#include "common/sequences.h"
#include "jobspec/api/backend_definition.h"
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

void check_values(const Profile& profile, Problems& problems) {
  if (profile.format != kFormat) {
    problems.push_back(
        {"format", formatted("this muster reads format {}", kFormat), "use a newer muster"});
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
  std::vector<Field> fields{field("format", &S::format), field("home", &S::home),
                            field("reportTo", &S::report_to), field("defaults", &S::defaults)};
  append(fields, section_fields<S>(&BackendDefinition::profile_section));
  return record<S>("Profile", "", std::move(fields));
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
  const auto resolve = [&](const char* field, const std::string& path) {
    return resolve_path(document, field, path, environment, problems);
  };
  if (!profile.home.empty()) profile.home = resolve("home", profile.home);
  for (const BackendKind backend : registered_backends()) {
    if (const ProfileSection* section = backend.definition().profile_section)
      section->load(profile.sections, resolve, problems);
  }
  refuse_if(std::move(problems), document);
  return profile;
}

const Profile& site_profile() {
  static const Profile profile = load_profile(profile_files(), current_environment());
  return profile;
}

}  // namespace muster
