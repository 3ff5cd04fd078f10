#include <algorithm>
#include <csignal>

#include "backends/backend.h"
#include "cli/commands/commands.h"
#include "cli/doctor/checkup.h"
#include "cli/doctor/installation.h"
#include "cli/job_arguments.h"
#include "common/doc/codec.h"
#include "controller/home/job_store.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

constexpr const char* kUsualPatience = "5m";
constexpr std::size_t kMostNodesNamed = 4;

std::string as_text(const Finding& finding, bool names_nodes) {
  Strings nodes = finding.nodes;
  if (nodes.size() > kMostNodesNamed) {
    nodes.resize(kMostNodesNamed);
    nodes.back() = formatted("and {} more", finding.nodes.size() - kMostNodesNamed + 1);
  }
  const std::string where = names_nodes && !nodes.empty() ? " [" + join(nodes, ", ") + "]" : "";
  std::string text = formatted("{:<8} {:<11} {}\n", name_of(finding.health), finding.check,
                               printable(finding.what + where));
  if (!finding.fix.empty()) text += formatted("{:<20} fix: {}\n", "", printable(finding.fix));
  return text;
}

class DoctorCommand : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all = job_.options(service_.submit_options(
        {{"--timeout", &timeout_,
          formatted("How long to wait for the all-reduce, queue included (default: {})",
                    kUsualPatience),
          "TIME"},
         output_.option()}));
    all[0].help = "A job file whose nodes and environment are to be checked";
    return all;
  }

  int run() override {
    shows_text_ = !output_.wants_document();
    const auto patience = parse_duration(timeout_.value_or(kUsualPatience));
    if (!patience)
      throw Error(ErrorKind::Usage, formatted("--timeout {}: not a duration", *timeout_),
                  "write 30s or 10m");
    Signals signals({SIGINT, SIGTERM, SIGHUP});
    for (const BackendKind kind : registered_backends()) {
      if (auto backend = make_backend(kind, {}); backend->doctor_checks() != nullptr)
        backends_[name_of(kind)] = std::move(backend);
    }
    LoadedJob job = load();
    const JobSpec& spec = job.job.spec;
    names_nodes_ = !spec.backend.capabilities().runs_here;
    add(check_installation());
    if (auto access = checks_of(spec.backend).check_access(job.job, service_.cluster()))
      add(std::move(*access));
    if (!has_failed()) examine_nodes(job, *patience, signals);
    if (!shows_text_) output_.print(Value::map({{"items", encode(findings_)}}));
    return has_failed() ? kExitFailure : 0;
  }

 private:
  [[nodiscard]] const DoctorChecks& checks_of(BackendKind kind) const {
    static const DoctorChecks none;
    const auto found = backends_.find(name_of(kind));
    return found == backends_.end() ? none : *found->second->doctor_checks();
  }

  [[nodiscard]] LoadedJob load() const {
    Value defaults = Value::map({});
    for (const BackendKind kind : registered_backends()) {
      if (Value section = checks_of(kind).section_defaults(); !section.is(Value::Kind::Null))
        defaults[name_of(kind)] = std::move(section);
    }
    const Loaded loaded = job_.load_placement(defaults);
    const auto* sweep = std::get_if<LoadedSweep>(&loaded);
    LoadedJob job = sweep != nullptr ? LoadedJob{first_job_of(sweep->sweep), sweep->document}
                                     : std::get<LoadedJob>(loaded);
    turn_into_checkup(job.job);
    JobSpec& spec = job.job.spec;
    for (const BackendKind kind : registered_backends()) checks_of(kind).adapt_checkup(spec);
    // One rank alone would add up nothing.
    const bool is_open = job.document.get("spec").find("ranksPerNode") == nullptr;
    if (is_open && spec.nodes == 1 && spec.gpus_per_node() == 0) spec.ranks_per_node = 2;
    return job;
  }

  void examine_nodes(LoadedJob& job, Duration patience, Signals& signals) {
    JobSpec& spec = job.job.spec;
    const Capabilities& backend = spec.backend.capabilities();
    // Shipping is a check of its own.
    const std::string check = backend.ships_files ? name_of(spec.backend) : "all-reduce";
    Finding submitted = attempt(check, "`muster plan` shows what was asked for", [&] {
      checks_of(spec.backend).require_runnable(spec);
      // Or the folder that we happen to be in would be shipped.
      if (backend.ships_files && !job_.names_a_job())
        make_directories(spec.working_dir = default_home() / "empty");
      for (auto& it : run_checkup(*service_.connect_for(spec.backend), job, patience, signals))
        add(std::move(it));
      return "";
    });
    if (submitted.health == Health::Ok) return;
    // If it was refused for want of GPUs, a look without them may show why.
    if (backend.runs_here && spec.gpus_per_node() > 0) {
      submitted.check = "GPUs";
      add(std::move(submitted));
      spec.gpus_per_rank.reset();
      spec.gpu_visibility = GpuVisibility::Node;
      return examine_nodes(job, patience, signals);
    }
    add(std::move(submitted));
  }

  void add(Finding finding) {
    if (shows_text_) print(as_text(finding, names_nodes_));
    findings_.push_back(std::move(finding));
  }

  [[nodiscard]] bool has_failed() const {
    return std::ranges::count(findings_, Health::Failed, &Finding::health) > 0;
  }

  JobArguments job_;
  ServiceChoice service_;
  OutputChoice output_;
  std::optional<std::string> timeout_;
  std::map<std::string, std::unique_ptr<Backend>> backends_;  // those with checks, by name
  std::vector<Finding> findings_;
  bool shows_text_ = true, names_nodes_ = false;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace muster
