#include "jobspec/plan/path_pattern.h"

#include "common/sequences.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/validate/spec_checks.h"

namespace muster {
namespace {

// Text, or what follows a dollar.
struct Piece {
  std::string written;
  std::optional<std::string> name = {};
};

std::vector<Piece> pieces_of(std::string_view text) {
  std::vector<Piece> pieces;
  while (!text.empty()) {
    std::optional<std::string> name = reference_at(text);
    std::size_t length = name ? name->size() + 3 : text.starts_with("$$") ? 2 : 1;
    if (length == 1 && text[0] == '$') {
      while (length < text.size() && is_variable_name(text.substr(1, length))) ++length;
      if (length > 1) name = text.substr(1, length - 1);
    }
    pieces.push_back({std::string(text.substr(0, length)), std::move(name)});
    text.remove_prefix(length);
  }
  return pieces;
}

}  // namespace

std::vector<PathField> settled_paths(JobSpec& spec) {
  std::vector<PathField> paths{{"workingDir", &spec.working_dir}};
  if (spec.config_file) paths.push_back({"configFile.path", &spec.config_file->path});
  append(paths, paths_in(spec.sections));
  return paths;
}

Strings references_of_path(std::string_view text) {
  Strings names;
  for (const Piece& piece : pieces_of(text)) {
    if (piece.name) names.push_back(*piece.name);
  }
  return names;
}

bool starts_with_reference(std::string_view text) {
  return !text.empty() && pieces_of(text)[0].name;
}

std::string fill_in(std::string_view text, const Environment& values) {
  std::string result;
  for (const auto& [written, name] : pieces_of(text)) {
    const auto value = name ? lookup(values, *name) : std::nullopt;
    result += value && (!value->empty() || is_ours(*name)) ? *value : written;
  }
  return result;
}

std::string with_jobs_variables(const JobSpec& spec) {
  return fill_in(spec.checkpoint_dir, spec.env);
}

Strings missing_in_checkpoint_dir(const JobSpec& spec) {
  Strings names = references_of_path(with_jobs_variables(spec));
  std::erase_if(names, is_ours);
  return names;
}

std::string with_variables(std::string_view pattern, const Environment& values) {
  Environment escaped;
  for (const auto& [name, value] : values) escaped[name] = as_pattern(value);
  return fill_in(pattern, escaped);
}

std::string as_pattern(std::string_view path) { return replace_all(path, "$", "$$"); }

std::string checkpoint_pattern_for(const JobSpec& spec, const std::string& id) {
  if (spec.checkpoint_dir.empty()) return {};
  const std::string pattern =
      with_variables(with_jobs_variables(spec), job_substitutions(spec, id, ""));
  // It starts with a param, which is an absolute path only in some trials.
  const bool is_here = spec.backend.capabilities().shares_files;
  return is_here ? (fs::path(as_pattern(spec.working_dir)) / pattern).string() : pattern;
}

std::string checkpoint_dir_for(const JobSpec& spec, const std::string& id) {
  return replace_all(checkpoint_pattern_for(spec, id), "$$", "$");
}

}  // namespace muster
