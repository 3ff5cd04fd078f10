#include "jobspec/load/job_file.h"

#include <unistd.h>

#include <algorithm>

#include "common/doc/codec.h"
#include "common/doc/yaml.h"
#include "jobspec/load/paths.h"
#include "jobspec/load/printed_document.h"
#include "jobspec/load/python_scalars.h"
#include "jobspec/plan/launchers.h"
#include "jobspec/plan/search_space.h"
#include "jobspec/plan/substitution.h"
#include "jobspec/validate/validation.h"

namespace muster {
namespace {

using Kind = Value::Kind;

void mark_all(Value& value, const SourcePosition& at) {
  value.at = at;
  for (auto& item : value.items) mark_all(item, at);
  for (auto& member : value.members) {
    member.at = at;
    mark_all(member.value, at);
  }
}

void apply(const Override& change, Value& document) {
  Value* target = &document;
  for (std::string_view rest = change.field; !rest.empty();) {
    // A key may hold dots, as a param called optim.lr does.
    const std::string key(target->member(rest) != nullptr ? rest : rest.substr(0, rest.find('.')));
    rest.remove_prefix(std::min(key.size() + 1, rest.size()));
    if (!target->is(Kind::Map) && !target->is(Kind::Null)) {
      throw InvalidDocument({{change.field, formatted("{} has no fields", target->describe()),
                              "set the whole value instead", change.value.at}});
    }
    if (target->member(key) == nullptr) {
      target->kind = Kind::Map;
      target->members.push_back({key, {}, change.value.at});
      target->members.back().value.at = change.value.at;
    }
    target = &(*target)[key];
  }
  *target = change.value;
}

void read_text_command_as_shell(Value& spec) {
  if (spec.member("shell") != nullptr) return;
  for (auto& member : spec.members) {
    if (member.key == "command" && member.value.is_scalar()) member.key = "shell";
  }
}

// A rule is silent if it rests on a field that could not be read.
bool follows_from(const Problem& problem, const Strings& lost) {
  Strings grounds = problem.rests_on;
  grounds.push_back(problem.field);
  for (const auto& ground : grounds) {
    for (const auto& field : lost) {
      if (ground == field || ground.starts_with(field + ".") || ground.starts_with(field + "[")) {
        return true;
      }
    }
  }
  return false;
}

// To the problems of reading a document, adds those of its rules; drops any that follow from
// another.
void complete(Problems& problems, Problems of_rules) {
  Strings lost, misplaced;
  for (const auto& cause : problems) {
    lost.push_back(cause.meant.empty() ? cause.field : cause.meant);
    if (!cause.meant.empty()) misplaced.push_back(cause.meant);
  }
  std::erase_if(problems, [&](const Problem& problem) {
    return problem.is_missing && contains(misplaced, problem.field);
  });
  for (auto& problem : of_rules) {
    const bool is_in_a_lost_dimension =
        problem.field.starts_with("spec.space.") && std::ranges::any_of(lost, [&](const auto& it) {
          return it.starts_with(problem.field + ".");
        });
    if (!follows_from(problem, lost) && !is_in_a_lost_dimension)
      problems.push_back(std::move(problem));
  }
}

void require_a_mapping(const Value& document) {
  if (document.is(Kind::Map)) return;
  throw InvalidDocument(
      {{"",
        document.is(Kind::Null) ? "the file is empty"
                                : "expected a job, found " + document.describe(),
        "start with `apiVersion: muster.dev/v1`, `kind: TrainingJob` and `spec:`", document.at}});
}

void fill_in_defaults(Value& spec, const Value& defaults) {
  read_text_command_as_shell(spec);
  if (!defaults.is(Kind::Null)) merge_defaults(spec, defaults);
}

bool is_sweep(const Value& document) {
  const auto meant = closest(document.get("kind").text, {"TrainingJob", "Sweep"});
  return meant ? *meant == "Sweep" : document.get("spec").find("space") != nullptr;
}

// It then reaches the nodes, and is kept out of files and output, as any secret is.
void pass_webhook_variable(JobSpec& spec) {
  const std::string name = spec.webhook_variable();
  if (is_variable_name(name) && !spec.env.contains(name) && !contains(spec.pass_env, name))
    spec.pass_env.push_back(name);
}

void complete_spec(TrainingJob& job, const Value& document, const fs::path& base) {
  pass_webhook_variable(job.spec);
  default_to_launcher(job.spec, document.get("spec"));
  expand_paths(job.spec, {}, base);
}

void complete_spec(Sweep& sweep, const Value& document, const fs::path& base) {
  pass_webhook_variable(sweep.spec.job);
  default_to_launcher(sweep.spec.job, document.get("spec").get("job"));
  Strings searched;
  for (const auto& [name, dimension] : sweep.spec.space) searched.push_back(name);
  expand_paths(sweep.spec.job, searched, base);
}

template <class Document>
Document read(const Value& document, const LoadOptions& options, Problems problems) {
  Document result;
  result.metadata.name = job_name_from(options.default_name);
  decode(document, type_of<Document>(), &result, Unknown::Refuse, problems);
  complete_spec(result, document, options.base);
  const std::string& kind = document.get("kind").text;
  if (kind.empty() || closest(kind, names_of(result.kind))) {
    complete(problems, validate(result));
  } else {
    // Another kind of document has other fields.
    std::erase_if(problems, [](const Problem& problem) { return problem.field != "kind"; });
    for (Problem& problem : problems) {
      problem.fix = is_sweep(document) && !std::is_same_v<Document, Sweep>
                        ? "post a Sweep to /v1/sweeps"
                    : kind == "PyTorchJob"  ? "`muster import` turns it into a TrainingJob"
                    : kind == "TrainingJob" ? "post a TrainingJob to /v1/jobs"
                                            : problem.fix;
    }
  }
  refuse_if(std::move(problems), document);
  return result;
}

LoadedJob load(Value document, const LoadOptions& options, Problems problems) {
  require_a_mapping(document);
  for (const auto& change : options.overrides) apply(change, document);
  if (document.find("spec") != nullptr) fill_in_defaults(document["spec"], options.defaults);
  settle_python_scalars(document);
  auto job = read<TrainingJob>(document, options, std::move(problems));
  make_paths_absolute(job.spec, JobSpec(job.spec), options.base);
  return {std::move(job), std::move(document), options.base};
}

LoadedSweep load_sweep(Value document, const LoadOptions& options, Problems problems) {
  require_a_mapping(document);
  for (Override change : options.overrides) {
    const Strings path = split(change.field, '.');
    const auto is_own = [&](const Field& field) { return field.name == path[1]; };
    if (path[0] == "spec" && std::ranges::none_of(type_of<SweepSpec>().fields, is_own))
      change.field.insert(4, ".job");
    apply(change, document);
  }
  if (document.get("spec").find("job") != nullptr)
    fill_in_defaults(document["spec"]["job"], options.defaults);
  settle_python_scalars(document);
  auto sweep = read<Sweep>(document, options, std::move(problems));
  make_paths_absolute(sweep.spec.job, first_job_of(sweep).spec, options.base);
  return {std::move(sweep), std::move(document), options.base};
}

Value parse_document(std::string_view bytes, const std::string& source, Problems& problems) {
  Value document = parse_yaml(bytes, source, problems, Scalars::AsPyYaml);
  strip_printed_document(document);
  return document;
}

// Also sets what `options` take from the file's path.
Value parse_file(const std::string& path, std::string_view bytes, LoadOptions& options,
                 Problems& problems) {
  if (path == "-") return parse_document(bytes, "<stdin>", problems);
  // A pipe, as from <(...), has no folder or name worth using.
  if (fs::is_regular_file(path) && !path.starts_with("/dev/")) {
    options.base = fs::canonical(fs::absolute(path).parent_path());
    options.default_name = fs::path(path).stem();
  }
  return parse_document(bytes, path, problems);
}

// For a job that has only what `options` give it.
Substitutions references_with_values(const LoadOptions& options) {
  Value document = Value::map({{"spec", Value::map()}});
  for (const auto& change : options.overrides) apply(change, document);
  fill_in_defaults(document["spec"], options.defaults);
  JobSpec spec;
  for (const auto& param : document.get("spec").get("params").members) spec.params[param.key] = "";
  if (document.get("spec").find("configFile") != nullptr) spec.config_file.emplace();
  return sample_substitutions(spec);
}

// `python -u train.py` is called "train".
std::string name_of_command(const Strings& command) {
  const auto script = std::find_if(command.begin(), command.end(), [](const std::string& word) {
    return word.ends_with(".py") || word.ends_with(".sh");
  });
  return fs::path(script != command.end() ? *script : command.at(0)).stem();
}

}  // namespace

std::string read_document(const std::string& path) {
  if (path == "-") {
    std::string bytes;
    while (bytes.size() <= kMaxDocumentBytes &&
           read_some(STDIN_FILENO, bytes) != ReadResult::Closed) {
    }
    return bytes;
  }
  try {
    if (auto bytes = read_file(path, kMaxDocumentBytes + 1)) return std::move(*bytes);
  } catch (const Error& error) {
    throw Error(ErrorKind::Usage, error.what(), "name a job file that you can read");
  }
  throw Error(ErrorKind::Usage, path + " does not exist", "name a job file");
}

Override Override::parse(const std::string& assignment) {
  const auto equals = assignment.find('=');
  std::string field = assignment.substr(0, equals);
  if (equals == std::string::npos || field.empty() || contains(split(field, '.'), "")) {
    throw Error(ErrorKind::Usage, formatted("--set {}: expected FIELD=VALUE", assignment),
                "for example, --set failurePolicy.maxRestarts=2");
  }
  if (!field.starts_with("spec.") && !field.starts_with("metadata.")) field.insert(0, "spec.");
  const std::string text = assignment.substr(equals + 1);
  Value value = text == "null" ? Value() : bare_scalar(text, Scalars::AsPyYaml);
  // A script may start with a bracket or a quote, and is still only text.
  const bool is_script =
      contains(Strings{"spec.shell", "spec.setup", "spec.job.shell", "spec.job.setup"}, field);
  if (!is_script && text.find_first_of("[{\"'") == 0) {
    Problems problems;
    value = parse_yaml(text, "--set " + field, problems, Scalars::AsPyYaml);
    if (!problems.empty()) throw InvalidDocument(problems);
  }
  return of_flag("--set", std::move(field), std::move(value));
}

Override Override::of_flag(const std::string& flag, std::string field, Value value) {
  mark_all(value, SourcePosition::named(flag));
  return {std::move(field), std::move(value)};
}

void LoadedJob::refuse_if(Problems problems) const {
  muster::refuse_if(std::move(problems), document);
}

LoadedJob load_job_text(std::string_view bytes, const std::string& source,
                        const LoadOptions& options) {
  Problems problems;
  Value document = parse_document(bytes, source, problems);
  return load(std::move(document), options, std::move(problems));
}

void LoadedSweep::refuse_if(Problems problems) const {
  muster::refuse_if(std::move(problems), document);
}

JobSpec& job_spec_of(Loaded& loaded) {
  auto* job = std::get_if<LoadedJob>(&loaded);
  return job != nullptr ? job->job.spec : std::get<LoadedSweep>(loaded).sweep.spec.job;
}

LoadedSweep load_sweep_text(std::string_view bytes, const std::string& source,
                            const LoadOptions& options) {
  Problems problems;
  Value document = parse_document(bytes, source, problems);
  return load_sweep(std::move(document), options, std::move(problems));
}

Loaded load_file(const std::string& path, std::string_view bytes, LoadOptions options) {
  Problems problems;
  Value document = parse_file(path, bytes, options, problems);
  if (is_sweep(document)) return load_sweep(std::move(document), options, std::move(problems));
  return load(std::move(document), options, std::move(problems));
}

LoadedJob load_job_command(const Strings& command, LoadOptions options) {
  // A reference for which the job has no value is the script's own, as Hydra's are.
  const Substitutions known = references_with_values(options);
  Strings words;
  for (const auto& word : command) words.push_back(escape_references(word, known));
  Value document = Value::map({{"apiVersion", name_of(ApiVersion::V1)},
                               {"kind", name_of(JobKind::TrainingJob)},
                               {"spec", Value::map({{"command", Value::list_of(words)}})}});
  mark_all(document, SourcePosition::named("command line"));
  options.default_name = name_of_command(command);
  return load(std::move(document), options, {});
}

}  // namespace muster
