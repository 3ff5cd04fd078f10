#include "jobspec/plan/search_space.h"

#include <algorithm>
#include <cmath>

#include "common/crypto.h"
#include "jobspec/plan/path_pattern.h"

namespace muster {
namespace {

std::int64_t size_of(const Dimension& dimension) {
  if (dimension.whole.empty()) return std::ssize(dimension.choice);
  return std::int64_t{dimension.whole[1]} - dimension.whole[0] + 1;
}

Value value_at(const Dimension& dimension, std::int64_t index) {
  return dimension.whole.empty() ? dimension.choice[index] : Value(dimension.whole[0] + index);
}

// In [0, 1). A hash, so that adding a param or more trials changes no value that was drawn.
double draw(int seed, int number, const std::string& name) {
  const std::string digest = sha256(formatted("{} {} {}", seed, number, name));
  return std::ldexp(static_cast<double>(std::stoull(digest.substr(0, 13), nullptr, 16)), -52);
}

double between(double low, double high, double share, bool log) {
  return log ? std::exp(std::lerp(std::log(low), std::log(high), share))
             : std::lerp(low, high, share);
}

// As short as six digits allow, and longer only in a range that is narrow.
Value spelled(double number, double low, double high) {
  std::string text;
  for (int digits = 6; digits <= 17; ++digits) {
    text = formatted("{:.{}g}", number, digits);
    const double rounded = parse_number(text).value_or(number);
    if (rounded >= low && rounded <= high && std::abs(rounded - number) <= (high - low) / 1000)
      break;
  }
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return Value::plain(readable_as_number(text));
}

Value sample(const Dimension& dimension, double share) {
  const bool log = dimension.log == true || !dimension.log_uniform.empty();
  if (!dimension.choice.empty()) {
    return value_at(dimension,
                    static_cast<std::int64_t>(share * static_cast<double>(size_of(dimension))));
  }
  if (!dimension.whole.empty()) {
    const double low = dimension.whole[0], high = dimension.whole[1];
    return static_cast<int>(std::clamp(std::floor(between(low, high + 1, share, log)), low, high));
  }
  const auto& range = dimension.uniform.empty() ? dimension.log_uniform : dimension.uniform;
  return spelled(std::clamp(between(range[0], range[1], share, log), range[0], range[1]), range[0],
                 range[1]);
}

// `keepBest` may delete it, so its last name always holds the trial's id.
std::string own_folder(const JobSpec& spec, const std::string& id) {
  fs::path folder = checkpoint_pattern_for(spec, id);
  if (!folder.has_filename()) folder = folder.parent_path();
  return contains(folder.filename().string(), id) ? folder : folder / id;
}

}  // namespace

std::string readable_as_number(std::string spelling) {
  const auto exponent = spelling.find_first_of("eE");
  if (exponent == std::string::npos) return spelling;
  if (spelling.find_first_of("+-", exponent) == std::string::npos)
    spelling.insert(exponent + 1, "+");
  if (!contains(spelling, ".")) spelling.insert(exponent, ".0");
  return spelling;
}

int trial_count(const SweepSpec& spec) {
  std::int64_t count = kMostTrials + 1;
  if (spec.search.method == SearchMethod::Grid) {
    count = 1;
    for (const auto& [name, dimension] : spec.space)
      count = std::min<std::int64_t>(count * size_of(dimension), kMostTrials + 1);
  }
  return std::min(static_cast<int>(count), spec.search.trials.value_or(INT32_MAX));
}

Params values_of_trial(const SweepSpec& spec, int number) {
  Params values;
  std::int64_t rest = number - 1;
  for (auto entry = spec.space.end(); entry != spec.space.begin();) {
    const auto& [name, dimension] = *--entry;
    if (spec.search.method == SearchMethod::Random) {
      values[name] = sample(dimension, draw(spec.search.seed, number, name));
    } else {
      values[name] = value_at(dimension, rest % size_of(dimension));
      rest /= size_of(dimension);
    }
  }
  return values;
}

std::string trial_id(const std::string& sweep_id, int number, int tries) {
  return formatted("{}-{}{}", sweep_id, number, tries > 1 ? formatted("-{}", tries) : "");
}

TrainingJob job_of_trial(const Sweep& sweep, const std::string& sweep_id, const Trial& trial) {
  TrainingJob job{.metadata = {.name = trial.id,
                               .labels = sweep.metadata.labels,
                               .annotations = {},
                               .name_space = sweep.metadata.name_space},
                  .spec = sweep.spec.job,
                  .status = {}};
  job.metadata.labels[kSweepLabel] = sweep_id;
  job.metadata.labels[kTrialLabel] = std::to_string(trial.number);
  for (const char* name : {kGitCommit, kGitChanged}) {
    if (const auto value = lookup(sweep.metadata.annotations, name))
      job.metadata.annotations[name] = *value;
  }
  JobSpec& spec = job.spec;
  for (auto& [name, value] : values_of_trial(sweep.spec, trial.number))
    spec.params[name] = std::move(value);
  if (!spec.checkpoint_dir.empty())
    spec.checkpoint_dir = own_folder(spec, trial_id(sweep_id, trial.number, 1));
  if (!sweep.spec.objective) return job;
  if (!spec.metrics) spec.metrics.emplace();
  spec.metrics->objective = sweep.spec.objective;
  if (trial.score_so_far) {
    spec.metrics->score_so_far = trial.score_so_far;
  } else if (trial.objective) {
    spec.metrics->score_so_far = {trial.reports, trial.objective, trial.at_rungs};
  }
  if (const auto& early = sweep.spec.early_stopping) spec.metrics->milestones = early->asha.rungs();
  return job;
}

TrainingJob first_job_of(const Sweep& sweep) {
  const std::string stem = job_name_from(sweep.metadata.name);
  return job_of_trial(sweep, stem, {.id = trial_id(stem, 1, 1)});
}

}  // namespace muster
