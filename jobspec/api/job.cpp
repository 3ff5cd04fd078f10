#include "jobspec/api/job.h"

#include <algorithm>

#include "common/crypto.h"

namespace muster {
namespace {

constexpr std::size_t kLongestName = 63;
// Ids leave room for what backends append within a DNS label.
constexpr std::size_t kLongestNameInId = 40;

bool is_letter_or_digit(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }

std::string without_loose_ends(std::string name) {
  name.erase(name.find_last_not_of("-.") + 1);
  return name.erase(0, name.find_first_not_of("-."));
}

}  // namespace

MUSTER_ENUM_NAMES(ApiVersion, "muster.dev/v1");

Type Metadata::describe() {
  using S = Metadata;
  return record<S>(
      "Metadata", "What a job is called.",
      {field("name", &S::name,
             "Up to 63 lowercase letters, digits, `-` and `.`. By default, from the file's name."),
       field("namespace", &S::name_space, "On Kubernetes. By default, the kubeconfig's."),
       field("labels", &S::labels, "For filtering lists of jobs."),
       field("annotations", &S::annotations,
             "Notes of your own, kept with the job. muster adds `muster.dev/git-commit` and "
             "`muster.dev/git-changed`.")});
}

Type TrainingJob::describe() {
  using S = TrainingJob;
  return record<S>("TrainingJob", "A distributed PyTorch job.",
                   {field("apiVersion", &S::api_version, "Always `muster.dev/v1`.").required(),
                    field("kind", &S::kind, "Always `TrainingJob`.").required(),
                    field("metadata", &S::metadata, "Its name and labels."),
                    field("spec", &S::spec, "What to run, and on what.").required(),
                    field("status", &S::status, "Written by muster. A submission's is dropped.")});
}

bool is_job_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName && is_letter_or_digit(name.front()) &&
         is_letter_or_digit(name.back()) && std::all_of(name.begin(), name.end(), [](char c) {
           return is_letter_or_digit(c) || c == '-' || c == '.';
         });
}

bool is_job_id(std::string_view id) { return is_job_name(id) && !contains(id, "."); }

std::string job_name_from(std::string_view text) {
  std::string name;
  for (const char c : lowercase(text)) {
    if (is_letter_or_digit(c) || !name.ends_with('-')) name += is_letter_or_digit(c) ? c : '-';
  }
  name = without_loose_ends(without_loose_ends(name).substr(0, kLongestNameInId));
  return name.empty() ? "job" : name;
}

std::string new_job_id(const std::string& name) {
  return job_name_from(name) + "-" + random_name(5);
}

std::optional<Outcome> too_many_disruptions(const JobSpec& spec, int disruptions, Verdict last) {
  const auto& rules = spec.failure_policy.rules;
  const auto rule = std::ranges::find_if(rules, [&](const FailureRule& it) {
    return it.on_exit_codes.empty() && std::ranges::count(it.on_reasons, last.reason) > 0;
  });
  if (rule != rules.end() && rule->action == RuleAction::Fail) {
    last.hint =
        formatted("It is not launched again, because `failurePolicy.rules[{}]` says to fail. {}",
                  rule - rules.begin(), last.hint);
    return Outcome::failure(std::move(last));
  }
  const int allowed = spec.failure_policy.max_disruptions;
  if (disruptions <= allowed) return std::nullopt;
  last.hint =
      formatted("It is not launched again, because `failurePolicy.maxDisruptions` is {}. {}",
                allowed, last.hint);
  return Outcome::failure(std::move(last));
}

}  // namespace muster
