#include "jobspec/validate/validation.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/doc/json.h"
#include "common/sequences.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/api/log_parts.h"
#include "jobspec/plan/metric_text.h"
#include "jobspec/plan/path_pattern.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/plan/substitution.h"
#include "jobspec/validate/spec_checks.h"

namespace muster {
namespace {

void check_pattern(const std::string& field, const std::string& pattern, Problems& problems) {
  try {
    const MetricPattern compiled(pattern);
  } catch (const Error& error) {
    problems.push_back({field, error.what(), error.fix()});
  }
}

class Validator : SpecChecks {
 public:
  using SpecChecks::SpecChecks;

  Problems run() {
    check_program();
    check_size();
    check_gpus();
    check_variables();
    check_times();
    check_restarts();
    if (spec_.metrics) check_metrics(*spec_.metrics);
    if (spec_.config_file) check_settings(*spec_.config_file);
    if (spec_.notify) check_notify(*spec_.notify);
    check_plain_text("logDir", spec_.log_dir);
    check_plain_text("role", spec_.role);
    return std::move(problems_);
  }

 private:
  void check_program() {
    Strings given;
    if (!spec_.command.empty()) given.emplace_back("command");
    if (!trim(spec_.shell).empty()) given.emplace_back("shell");
    if (spec_.runtime) given.emplace_back("runtime");
    if (given.empty()) {
      refuse("command", "there is nothing to run",
             "add `command: [python, train.py]`, or `shell`, or `runtime`",
             {"spec.shell", "spec.runtime"});
    } else if (given.size() > 1) {
      refuse(given.back(), formatted("`{}` cannot be used together", join(given, "` and `")),
             "keep one of them");
    }
    if (!spec_.command.empty() && spec_.command[0].empty()) {
      refuse("command[0]", "the program's name is empty", "name the program, such as python");
    }
    for (std::size_t i = 0; i < spec_.command.size(); ++i) {
      check_text(formatted("command[{}]", i), spec_.command[i]);
    }
    if (check_references("shell", spec_.shell)) check_size_of("shell", spec_.shell.size());
    check_script(substitute_in_shell(spec_.shell, samples_));
    check_size_of("setup", spec_.setup.size());
    check_size_of("params", params_json(spec_).size());
  }

  void check_script(const ShellScript& script) {
    for (const auto& name : std::set(script.unreachable.begin(), script.unreachable.end())) {
      refuse("shell",
             formatted("`${{{}}}` is in a quoted here-document, which expands nothing", name),
             "unquote the delimiter, or pass the value as an argument");
    }
    for (const auto& name : std::set(script.in_arithmetic.begin(), script.in_arithmetic.end())) {
      if (parse_integer(samples_.at(name))) continue;
      refuse("shell",
             formatted("`${{{}}}` is in shell arithmetic, and is not a whole number", name),
             "give it a whole number, or do the sum in the program");
    }
  }

  void check_settings(const ConfigFile& config) {
    if (config.path.empty())
      refuse("configFile.path", "the path is empty", "name a YAML or JSON file");
    for (const auto& [key, value] : config.set) {
      const std::string field = "configFile.set." + key, text = write_json(value);
      if (key.empty() || contains(split(key, '.'), ""))
        refuse(field, "this names no setting", "join the keys with dots, as in optim.lr");
      const auto is_a_ranks = [](const std::string& name) { return name.starts_with("rank."); };
      if (check_text(field, text) && std::ranges::any_of(references_in(text), is_a_ranks))
        refuse(field, "all ranks read one copy of the file", "read RANK in the script");
    }
  }

  void check_metrics(const MetricsSpec& metrics) {
    Problems found;
    if (metrics.objective) found = validate_objective("spec.metrics.objective", *metrics.objective);
    if (metrics.patterns.size() > kMostMetrics)
      return refuse("metrics.patterns", "there are too many",
                    formatted("use {} at most", kMostMetrics));
    for (const auto& [name, pattern] : metrics.patterns)
      check_pattern("spec.metrics.patterns." + name, pattern, found);
    append(problems_, std::move(found));
    const std::vector<int>& milestones = metrics.milestones;
    if (milestones.empty()) return;
    if (!metrics.objective || milestones.size() > kMostMilestones || milestones[0] < 1 ||
        std::ranges::adjacent_find(milestones, std::greater_equal()) != milestones.end()) {
      refuse("metrics.milestones",
             formatted("expected an `objective`, and up to {} rising numbers", kMostMilestones),
             "write them as [1, 3, 9]");
    }
  }

  void check_size() {
    if (spec_.log_limit && spec_.log_limit->count < kLeastLogLimit)
      refuse("logLimit", "that is too little for a log", "use 1Mi or more");
    if (spec_.fewest_nodes() > spec_.nodes) {
      refuse("minNodes", formatted("it is more than `nodes`, which is {}", spec_.nodes),
             "raise `nodes` to the most that the job can use");
    }
    if (spec_.nodes == 1 && spec_.spare_nodes > 0) {
      refuse("spareNodes", "a spare cannot stand in for a job's first node, and this has no other",
             "remove it; the job gets a new launch if its node is lost");
    }
    if (spec_.world_size() > kMaxRanks) {
      refuse("nodes",
             formatted("{} nodes of {} make {} ranks, and the limit is {}", spec_.nodes,
                       spec_.ranks_per_node, spec_.world_size(), kMaxRanks),
             "lower `nodes` or `ranksPerNode`");
    }
  }

  void check_gpus() {
    const double gpus = spec_.gpus_per_rank.value_or(0);
    if (gpus > 1 && gpus != std::floor(gpus)) {
      refuse("gpusPerRank", formatted("a rank cannot have {} GPUs", gpus),
             "use a whole number, or a fraction below 1");
    } else if (gpus > 0 && gpus < 0.01) {
      refuse("gpusPerRank", formatted("{} is too small a share", gpus), "use 0.01 or more");
    }
    if (spec_.gpu_visibility == GpuVisibility::Rank && !spec_.gpus_per_rank) {
      refuse("gpuVisibility", "`rank` needs to know which GPUs are a rank's own",
             "set `gpusPerRank`", {"spec.gpusPerRank"});
    } else if (spec_.launch == LaunchMode::Node && spec_.isolates_ranks()) {
      refuse(spec_.shares_gpus() ? "gpusPerRank" : "gpuVisibility",
             "under `launch: node` the command starts the ranks, so muster cannot give each its "
             "own view of the GPUs",
             "use `launch: rank`, or whole GPUs with `gpuVisibility: node`");
    }
  }

  void check_variable_name(const std::string& field, const std::string& name) {
    if (!is_variable_name(name)) {
      refuse(field, Value(name).describe() + " is not the name of a variable",
             "use letters, digits and _, with no digit first");
    } else if (is_set_by_muster(name)) {
      refuse(field, formatted("muster sets {} for each rank", name), "remove it");
    } else if (name == "CUDA_VISIBLE_DEVICES" && spec_.gpus_per_rank) {
      refuse(field, "with `gpusPerRank`, muster sets CUDA_VISIBLE_DEVICES",
             "remove it; to choose the GPUs, set it in the shell that runs muster");
    }
  }

  void check_variables() {
    for (const auto& [name, value] : spec_.env) {
      check_variable_name("env." + name, name);
      check_text("env." + name, value);
    }
    for (std::size_t i = 0; i < spec_.pass_env.size(); ++i) {
      const std::string field = formatted("passEnv[{}]", i);
      const std::string& name = spec_.pass_env[i];
      if (contains(name, "=")) {  // not quoted back: it may be a secret
        refuse(field, "`passEnv` takes names, not values",
               "export the variable, and list its name");
        continue;
      }
      check_variable_name(field, name);
      if (spec_.env.contains(name)) refuse(field, name + " is also in `env`", "keep one of them");
    }
  }

  void check_plain_text(const std::string& field, const std::string& text) {
    if (contains(text, std::string_view("\0", 1)))
      refuse(field, "it has a NUL byte", "remove that");
    check_size_of(field, text.size());
  }

  void check_notify(const NotifySpec& notify) {
    if (notify.command.empty() && !notify.webhook) {
      refuse("notify", "it does not say whom to tell",
             "add `webhook: {urlEnv: SLACK_URL}`, or a `command`",
             {"spec.notify.command", "spec.notify.webhook"});
    }
    for (std::size_t i = 0; i < notify.command.size(); ++i)
      check_plain_text(formatted("notify.command[{}]", i), notify.command[i]);
    if (!notify.command.empty() && notify.command[0].empty())
      refuse("notify.command[0]", "the program's name is empty", "name the program");
    if (!notify.webhook) return;
    const std::string& name = notify.webhook->url_env;
    if (!is_variable_name(name)) {  // not quoted back: it may be the URL
      refuse("notify.webhook.urlEnv", "it takes the name of a variable",
             "export the URL as SLACK_URL, and write `urlEnv: SLACK_URL`");
    } else if (spec_.env.contains(name)) {
      refuse("env." + name, "the webhook's URL is a secret, and `env` is stored as it is",
             "remove it here, and export it before you submit the job");
    }
  }

  void check_times() {
    const auto require_a_second = [&](const char* field, Duration duration) {
      if (duration < 1s)
        refuse(field, format_duration(duration) + " is too short", "use 1s or more");
    };
    require_a_second("timeLimit", spec_.time_limit.value_or(1s));
    require_a_second("failurePolicy.startTimeout", spec_.failure_policy.start_timeout);
    require_a_second("failurePolicy.nodeTimeout", spec_.failure_policy.node_timeout);
    require_a_second("failurePolicy.stallWarning", spec_.failure_policy.stall_warning);
    require_a_second("failurePolicy.stallTimeout", spec_.failure_policy.stall_timeout.value_or(1s));
  }

  void check_restarts() {
    const FailurePolicy& policy = spec_.failure_policy;
    for (std::size_t i = 0; i < policy.rules.size(); ++i)
      check_rule(formatted("failurePolicy.rules[{}]", i), policy.rules[i]);
  }

  void check_rule(const std::string& field, const FailureRule& rule) {
    if (rule.on_reasons.empty() && rule.on_exit_codes.empty()) {
      refuse(field, "the rule does not say which failures it is for",
             "add `onReasons: [OutOfMemory]` or `onExitCodes: [42]`");
    }
    if (rule.action == RuleAction::Restart && spec_.failure_policy.max_restarts == 0) {
      refuse(field + ".action", "`Restart` counts towards `maxRestarts`, which is 0",
             "set `failurePolicy.maxRestarts`, or use `RestartAndIgnoreMaxRestarts`");
    }
    for (std::size_t i = 0; i < rule.on_exit_codes.size(); ++i) {
      if (rule.on_exit_codes[i] >= 1 && rule.on_exit_codes[i] <= 255) continue;
      refuse(formatted("{}.onExitCodes[{}]", field, i),
             formatted("no failure has the exit code {}", rule.on_exit_codes[i]),
             "use 1 to 255; a signal is 128 and its number, so SIGKILL is 137");
    }
    for (std::size_t i = 0; i < rule.on_reasons.size(); ++i) {
      const Reason reason = rule.on_reasons[i];
      if (reason == Reason::Diverged || reason == Reason::NoObjective) {
        refuse(formatted("{}.onReasons[{}]", field, i),
               formatted("`{}` is a sweep's verdict on a trial, and no job's", name_of(reason)),
               "remove it");
      }
      for (const Reason other :
           {Reason::Straggler, Reason::Leftovers, Reason::DiskFull, Reason::Unobserved,
            Reason::UnreadableMetric, Reason::Unreachable, Reason::Preempted, Reason::TimeLimit}) {
        if (reason != other) continue;
        refuse(formatted("{}.onReasons[{}]", field, i),
               formatted("`{}` never leads to a restart in place", name_of(reason)),
               "remove it; `failurePolicy.maxDisruptions` is for launches that are lost");
      }
    }
  }
};

}  // namespace

Problems validate(const TrainingJob& job) {
  Problems problems = Validator(job.spec).run();
  if (job.spec.runtime) append(problems, validate_runtime(job.spec));
  for (const SpecSection* section : spec_sections()) section->check(job.spec, problems);
  append(problems, validate_paths(job.spec));
  append(problems, validate_name(job.metadata.name));
  return problems;
}

Problems validate_name(const std::string& name) {
  if (is_job_name(name)) return {};
  return {{"metadata.name", Value(name).describe() + " cannot be a job's name",
           formatted("use up to 63 lowercase letters, digits, `-` and `.`, such as `{}`",
                     job_name_from(name))}};
}

Problems validate_objective(const std::string& field, const Objective& objective) {
  Problems problems;
  if (objective.metric.empty() || objective.metric.size() > kLongestMetricName) {
    problems.push_back({field + ".metric",
                        Value(objective.metric).describe() + " cannot be a metric",
                        formatted("name one, in up to {} characters", kLongestMetricName)});
  }
  if (!objective.pattern.empty()) check_pattern(field + ".pattern", objective.pattern, problems);
  return problems;
}

}  // namespace muster
