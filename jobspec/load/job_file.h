// Reading a job as a person or a client wrote it.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "common/doc/problem.h"
#include "common/os/files.h"
#include "jobspec/api/sweep.h"

namespace muster {

// A field given on the command line.
struct Override {
  std::string field;  // from the top: "spec.failurePolicy.maxRestarts"
  Value value;

  // From --set's FIELD=VALUE, where `spec.` may be left out.
  static Override parse(const std::string& assignment);
  // Messages will blame `flag`.
  static Override of_flag(const std::string& flag, std::string field, Value value);
};

struct LoadOptions {
  fs::path base;  // where relative paths start
  std::string default_name = "job";
  std::vector<Override> overrides = {};
  Value defaults = {};  // for fields of the spec that are left unset
};

// A valid job with absolute paths, and the document that it was read from.
struct LoadedJob {
  TrainingJob job;
  Value document;
  fs::path base = {};  // where its relative paths start, if they were left so

  // Throws InvalidDocument if there are problems, each with its place in the document.
  void refuse_if(Problems problems) const;
};

struct LoadedSweep {
  Sweep sweep;
  Value document;
  fs::path base = {};

  void refuse_if(Problems problems) const;
};

using Loaded = std::variant<LoadedJob, LoadedSweep>;

// What a job's or a trial's ranks run.
JobSpec& job_spec_of(Loaded& loaded);

// The bytes of a file, or of standard input for "-": enough of them to tell if it is too large.
std::string read_document(const std::string& path);

// These throw InvalidDocument with all of the job's problems.
LoadedJob load_job_text(std::string_view bytes, const std::string& source,
                        const LoadOptions& options);
// A job that is only a command.
LoadedJob load_job_command(const Strings& command, LoadOptions options);
LoadedSweep load_sweep_text(std::string_view bytes, const std::string& source,
                            const LoadOptions& options);
// A file of either kind, which holds `bytes`. In a sweep, defaults and overrides that are not its
// own are its job's.
Loaded load_file(const std::string& path, std::string_view bytes, LoadOptions options);

}  // namespace muster
