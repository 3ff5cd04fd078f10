#include "jobspec/plan/masking.h"

#include "common/sequences.h"
#include "jobspec/plan/secrets.h"

namespace muster {
namespace {

Strings mask_annotations(Labels& annotations) {
  Strings secrets;
  for (auto& [name, value] : annotations) {
    if (name == kLastApplied) value = kMask;
    append(secrets, mask_secrets(name, value));
  }
  return secrets;
}

void redact(const Redactor& redactor, std::vector<Evidence>& all) {
  for (auto& evidence : all) {
    redactor.redact(evidence.title);
    redactor.redact(evidence.lines);
  }
}

void redact(const Redactor& redactor, Verdict& verdict) {
  for (auto* text : {&verdict.source, &verdict.message, &verdict.hint}) redactor.redact(*text);
  redact(redactor, verdict.evidence);
}

// Agents redact what ranks say. This is for what others quote from the spec.
void redact(const Redactor& redactor, JobStatus& status) {
  redactor.redact(status.message);
  redactor.redact(status.not_restarted);
  for (auto& condition : status.conditions) redactor.redact(condition.message);
  if (status.verdict) redact(redactor, *status.verdict);
  for (auto& warning : status.warnings) redact(redactor, warning);
  for (auto& attempt : status.attempts) {
    if (attempt.verdict) redact(redactor, *attempt.verdict);
    redactor.redact(attempt.why_cold);
  }
  redact(redactor, status.places);
}

void mask_params(Trial& trial) {
  for (auto& [name, value] : trial.params) mask_secrets(name, value);
}

}  // namespace

TrainingJob masked(TrainingJob job) {
  Strings secrets = mask_secrets(job.spec);
  append(secrets, mask_annotations(job.metadata.annotations));
  if (job.status) redact(Redactor(secrets), *job.status);
  return job;
}

Sweep masked(Sweep sweep) {
  mask_secrets(sweep.spec.job);
  mask_annotations(sweep.metadata.annotations);
  bool has_secret_values = false;
  for (auto& [name, dimension] : sweep.spec.space) {
    for (Value& value : dimension.choice) has_secret_values |= !mask_secrets(name, value).empty();
  }
  if (!has_secret_values || !sweep.status) return sweep;
  for (Trial& trial : sweep.status->trials) mask_params(trial);
  if (sweep.status->best) mask_params(*sweep.status->best);
  return sweep;
}

Problems masks_in(const JobSpec& spec) {
  Problems problems;
  const auto check = [&](const char* field, const std::string& name, const std::string& value) {
    if (value != kMask || !names_a_secret(name)) return;
    problems.push_back({formatted("spec.{}.{}", field, name),
                        formatted("`{}` is what a status shows in place of a secret", kMask),
                        "write the real value, or pass it in a variable that `passEnv` names"});
  };
  for (const auto& [name, value] : spec.env) check("env", name, value);
  for (const auto& [name, value] : spec.params) check("params", name, value.text);
  return problems;
}

}  // namespace muster
