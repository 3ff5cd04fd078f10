#pragma once

#include "common/doc/problem.h"
#include "jobspec/plan/substitution.h"

namespace muster {

// The base of every validator. Fields are named from `spec` down.
class Checks {
 protected:
  // `rests_on` is as in Problem.
  void refuse(const std::string& field, std::string what, std::string fix, Strings rests_on = {});

  Problems problems_;
};

// The base of the validators of text that is substituted and passed to a program.
class SpecChecks : protected Checks {
 public:
  explicit SpecChecks(const JobSpec& spec) : spec_(spec), samples_(sample_substitutions(spec)) {}

 protected:
  // Returns whether `text` can be substituted and passed on.
  bool check_text(const std::string& field, const std::string& text);
  // Returns whether every reference can be resolved.
  bool check_references(const std::string& field, const std::string& text);
  bool check_size_of(const std::string& field, std::size_t bytes);

  const JobSpec& spec_;
  Substitutions samples_;

 private:
  void refuse_param(const std::string& field, const std::string& name);
};

// For a spec that has `runtime`.
Problems validate_runtime(const JobSpec& spec);

Problems validate_paths(const JobSpec& spec);

}  // namespace muster
