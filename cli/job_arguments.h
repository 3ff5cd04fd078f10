#pragma once

#include "common/command_line.h"
#include "jobspec/job_file.h"

namespace muster {

// The arguments that say what a job is: a file or a command, and fields to override.
class JobArguments {
 public:
  // These, then `others`.
  std::vector<Option> options(std::vector<Option> others = {});
  [[nodiscard]] LoadedJob load() const;

 private:
  std::optional<std::string> file_, name_, backend_, nodes_, ranks_, gpus_;
  Words assignments_, command_;
};

// -o, for commands that print a table unless asked for a document.
class OutputChoice {
 public:
  Option option() { return {"-o,--output", &form_, "Print the document, as json or yaml", "FORM"}; }
  // Throws if the form is unknown.
  [[nodiscard]] bool wants_document() const;
  void print(const Value& document) const;

 private:
  std::optional<std::string> form_;
};

Option job_reference_option(std::string& into);

}  // namespace muster
