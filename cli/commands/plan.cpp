#include "backends/staging/copies.h"
#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/output/sweep_views.h"
#include "common/sequences.h"
#include "controller/home/controller.h"
#include "jobspec/plan/device_warnings.h"
#include "jobspec/plan/path_pattern.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

struct Row {
  const NodePlan& node;
  const RankPlace& place;
  Strings command;  // empty for a rank that its node's command starts
};

std::vector<Row> rows_of(const TrainingJob& job, const Topology& topology) {
  const JobSpec& spec = job.spec;
  // The id is drawn at submission, so what depends on it is shown as it is written.
  const AttemptFacts attempt{
      "${job.id}",
      spec.checkpoint_dir.empty() ? "${job.checkpointDir}" : checkpoint_dir_for(spec, "${job.id}"),
      {}};
  std::vector<Row> rows;
  for (const NodePlan& node : topology.nodes) {
    const auto processes = rank_processes(spec, attempt, node, {});
    for (std::size_t i = 0; i < node.ranks.size(); ++i) {
      rows.push_back(
          {node, node.ranks[i], i < processes.size() ? processes[i].command : Strings{}});
    }
  }
  return rows;
}

std::string as_table(const TrainingJob& job, const std::vector<Row>& rows) {
  std::vector<Strings> cells{
      {"RANK", "NODE", "LOCAL_RANK", "CUDA_VISIBLE_DEVICES", "DEVICE", "COMMAND"}};
  for (const auto& [node, place, command] : rows) {
    const auto& visible = place.visible_gpus;
    const std::string text = job.spec.shell.empty() ? shell_join(command) : job.spec.shell;
    cells.push_back({std::to_string(place.rank), std::to_string(node.index),
                     std::to_string(place.local_rank),
                     !visible           ? "(unchanged)"
                     : visible->empty() ? "(none)"
                                        : join(*visible, ","),
                     place.device,
                     command.empty() ? "(started by the node's command)"
                                     : printable(replace_all(trim(text), "\n", "; "))});
  }
  return formatted("{}: {} on {} ({}), with {}\n{}", job.metadata.name,
                   counted(job.spec.world_size(), "rank"), counted(job.spec.nodes, "node"),
                   name_of(job.spec.backend), rows[0].node.dist_backend, table(cells));
}

Value as_document(const std::vector<Row>& rows) {
  Value ranks = Value::list();
  for (const auto& [node, place, command] : rows) {
    Value& rank = ranks.items.emplace_back(encode(place));
    rank["node"] = node.index;
    if (!command.empty()) rank["command"] = Value::list_of(command);
  }
  return Value::map({{"distBackend", rows[0].node.dist_backend}, {"ranks", ranks}});
}

Value values_of_all(const SweepSpec& spec) {
  Value trials = Value::list();
  for (int number = 1; number <= trial_count(spec); ++number)
    trials.items.push_back(encode(values_of_trial(spec, number)));
  return trials;
}

class PlanCommand : public Command {
 public:
  std::vector<Option> options() override { return job_.options({output_.option()}); }

  int run() override {
    const Loaded loaded = job_.load();
    const auto* search = std::get_if<LoadedSweep>(&loaded);
    const TrainingJob job =
        search != nullptr ? first_job_of(search->sweep) : std::get<LoadedJob>(loaded).job;
    const JobSpec& spec = job.spec;
    const Controller controller(default_home(), site_profile());
    const Environment environment = current_environment();
    Problems problems = controller.backend(spec).check(spec, environment);
    append(problems, check_copies(spec));
    refuse_job_if(loaded, problems);
    const auto offers = controller.backend(spec).preview(spec, environment);
    const Topology topology = plan_ranks(spec, offers);
    const auto rows = rows_of(job, topology);
    if (output_.wants_document()) {
      Value document = as_document(rows);
      if (search != nullptr) document["trials"] = values_of_all(search->sweep.spec);
      output_.print(document);
    } else {
      print((search != nullptr ? planned_trials(search->sweep.spec) + "\n" : "") +
            as_table(job, rows));
    }
    for (const Verdict& warning : device_warnings(spec, offers))
      print_error(formatted("muster: warning: {}\n  hint: {}\n", warning.message, warning.hint));
    return 0;
  }

 private:
  JobArguments job_;
  OutputChoice output_;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanCommand>(); }

}  // namespace muster
