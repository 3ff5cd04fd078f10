#include "cli/job_arguments.h"

#include <algorithm>

#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "common/http/message.h"
#include "common/sequences.h"
#include "controller/home/profile.h"

namespace muster {
namespace {

void use_allocation_if_left_open(Loaded& loaded) {
  JobSpec& spec = job_spec_of(loaded);
  const Value& written =
      std::visit([](const auto& it) -> const Value& { return it.document.get("spec"); }, loaded);
  const Member* chosen =
      (written.find("job") != nullptr ? written.get("job") : written).member("backend");
  const Member* fallback = site_profile().defaults.member("backend");
  const bool left_open =
      chosen == nullptr || (fallback != nullptr && chosen->at.source == fallback->at.source);
  if (!left_open) return;
  for (const BackendKind backend : registered_backends()) {
    const auto allocation = backend.allocation_in(current_environment());
    if (!allocation) continue;
    // Jobs side by side then lease their GPUs from this node's share.
    spec.backend = allocation->holds_this_node && spec.nodes == 1 ? BackendKind() : backend;
  }
}

}  // namespace

std::vector<Option> JobArguments::options(std::vector<Option> others) {
  const auto mark_script = [this](Strings& arguments, const std::vector<Option>& all) {
    torchrun_.mark_script(arguments, all);
  };
  others.insert(
      others.begin(),
      {{"FILE", &file_,
        "A job's or a sweep's file, or - for standard input; or a Python script and its arguments"},
       {"--", &command_, "A command to run, in place of a file", "COMMAND...", mark_script},
       {"--name", &name_, "The job's name", "NAME"},
       {"--backend", &backend_, "Where it runs: " + join(names_of(BackendKind{}), ", "), "BACKEND"},
       {"--nodes", &nodes_, "How many nodes", "N"},
       {"-n,--ranks-per-node", &ranks_, "How many ranks on each node", "N"},
       {"--gpus-per-rank", &gpus_, "GPUs for each rank; a fraction shares one", "G"},
       {"--set", &assignments_, "Override a field, as in failurePolicy.maxRestarts=2",
        "FIELD=VALUE"}});
  append(others, torchrun_.options());
  return others;
}

Loaded JobArguments::load() const { return load(Purpose::Submit, command_, {}); }

Loaded JobArguments::load_to_run() const { return load(Purpose::Run, command_, {}); }

Loaded JobArguments::load_placement(const Value& defaults) const {
  return load(Purpose::Run, names_a_job() ? command_ : Strings{"true"}, defaults);
}

Loaded JobArguments::load(Purpose purpose, const Strings& command, const Value& defaults) const {
  if (file_.has_value() == !command.empty()) {
    throw Error(ErrorKind::Usage,
                file_ ? "there is both a job file and a command" : "there is no job",
                "name a job file, or give a command after --, as in `-n 2 -- python train.py`");
  }
  if (file_ && file_->ends_with(".sh")) {
    throw Error(ErrorKind::Usage, *file_ + " is a script, not a job file",
                formatted("run it as a command: -- bash {}", shell_quote(*file_)));
  }
  LoadOptions options{.base = fs::current_path(),
                      .overrides = torchrun_.overrides(),
                      .defaults = site_profile().defaults};
  if (!defaults.is(Value::Kind::Null)) merge_defaults(options.defaults, defaults);
  const auto add = [&](const char* flag, const char* field,
                       const std::optional<std::string>& text) {
    if (text) options.overrides.push_back(Override::of_flag(flag, field, Value::plain(*text)));
  };
  add("--name", "metadata.name", name_);
  add("--backend", "spec.backend", backend_);
  add("--nodes", "spec.nodes", nodes_);
  add("-n", "spec.ranksPerNode", ranks_);
  add("--gpus-per-rank", "spec.gpusPerRank", gpus_);
  for (const auto& assignment : assignments_)
    options.overrides.push_back(Override::parse(assignment));
  // It may be a pipe, which can be read only once.
  const std::string bytes = file_ ? read_document(*file_) : "";
  const auto read = [&] {
    Loaded loaded = file_ ? load_file(*file_, bytes, options)
                          : load_job_command(torchrun_.as_typed(command), options);
    if (purpose == Purpose::Run) use_allocation_if_left_open(loaded);
    return loaded;
  };
  Loaded loaded = read();
  const std::vector<Override> settled = torchrun_.settle(job_spec_of(loaded), command);
  if (settled.empty()) return loaded;
  options.overrides.insert(options.overrides.begin(), settled.begin(), settled.end());
  // Whatever else was chosen, it would run the whole job from each host.
  std::ranges::copy_if(settled, std::back_inserter(options.overrides),
                       [](const Override& it) { return it.field == "spec.backend"; });
  return read();
}

Option ReportChoice::option() {
  return {"--report-to", &url_, "A `muster serve` of this home, for the leader to report to",
          "URL"};
}

std::string ReportChoice::url() const {
  std::string url = url_.value_or(site_profile().report_to);
  if (!url.empty() && Url::parse(url).scheme != "http") {
    throw Error(ErrorKind::Usage, formatted("a leader cannot report to {}", url),
                "use an http:// URL; reports are signed");
  }
  return url;
}

bool OutputChoice::wants_document() const {
  if (form_ && form_ != "json" && form_ != "yaml") {
    throw Error(ErrorKind::Usage, formatted("-o {}: no such form", *form_), "use json or yaml");
  }
  return form_.has_value();
}

std::string OutputChoice::text_of(const Value& document) const {
  return form_ == "yaml" ? write_yaml(document) : write_json(document, Layout::Indented);
}

Option job_reference_option(std::string& into) {
  return {"JOB", &into, "An id, the start of one, or a name (its latest job)"};
}

}  // namespace muster
