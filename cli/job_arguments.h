#pragma once

#include "cli/torchrun/flags.h"
#include "common/command_line.h"
#include "jobspec/load/job_file.h"

namespace muster {

// The arguments that say what a job is: a file or a command, and fields to override.
class JobArguments {
 public:
  // These, then `others`.
  std::vector<Option> options(std::vector<Option> others = {});
  [[nodiscard]] Loaded load() const;
  // The same, but in an allocation a job that names no backend uses the allocation.
  [[nodiscard]] Loaded load_to_run() const;
  // The same, with `defaults` after the profile's, and with a command that does nothing if no job
  // is named.
  [[nodiscard]] Loaded load_placement(const Value& defaults) const;
  [[nodiscard]] const TorchrunFlags& torchrun() const { return torchrun_; }
  [[nodiscard]] bool names_a_job() const { return file_ || !command_.empty(); }

 private:
  enum class Purpose { Submit, Run };
  [[nodiscard]] Loaded load(Purpose purpose, const Strings& command, const Value& defaults) const;

  TorchrunFlags torchrun_;
  std::optional<std::string> file_, name_, backend_, nodes_, ranks_, gpus_;
  Strings assignments_, command_;
};

// --report-to, or the profile's `reportTo`.
class ReportChoice {
 public:
  Option option();
  // Empty if there is none.
  [[nodiscard]] std::string url() const;

 private:
  std::optional<std::string> url_;
};

// -o, for commands that print a table unless asked for a document.
class OutputChoice {
 public:
  Option option() { return {"-o,--output", &form_, "Print the document, as json or yaml", "FORM"}; }
  Option option_with_csv() {
    return {"-o,--output", &form_, "Print it as json, yaml or csv", "FORM"};
  }
  [[nodiscard]] bool wants_csv() const { return form_ == "csv"; }
  [[nodiscard]] bool wants_yaml() const { return form_ == "yaml"; }
  // Throws if the form is unknown.
  [[nodiscard]] bool wants_document() const;
  [[nodiscard]] std::string text_of(const Value& document) const;
  void print(const Value& document) const { muster::print(text_of(document)); }

 private:
  std::optional<std::string> form_;
};

Option job_reference_option(std::string& into);

}  // namespace muster
