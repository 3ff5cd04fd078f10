#pragma once

// Chooses the files of a job's copy, for a snapshot, ssh and Kubernetes alike.

#include "backends/staging/packed_file.h"
#include "jobspec/api/records.h"

namespace muster {

struct Packed {
  PackedFile file;  // without a key, unless it is a link
  fs::path source;
  bool is_venv = false;  // a folder to imitate, not to copy
};

struct Packing {
  std::vector<Packed> files;
  Strings ignored = {};  // the places of what is not code
  Strings notes = {};    // on what of that could not be copied
};

enum class Destination {
  // What git ignores is there too, and nothing leads back to the original.
  ThisMachine,
  // What git ignores is absent, and `ssh.include` is copied.
  AnotherMachine,
  // A copy here that will be shipped from: what git ignores is absent, and `ssh.include` is linked.
  Staging,
};

// `dir` is the job's or the sweep's directory, in a home that is never copied. Throws
// ErrorKind::Usage beyond `copyLimit`.
Packing pack(const JobSpec& spec, Destination destination, const fs::path& dir);

// In a sweep's directory: `Packing::ignored` of its copy, so that its trials copy only the code.
inline fs::path ignored_list_in(const fs::path& sweep_dir) { return sweep_dir / "ignored"; }
// The directory of the sweep in whose copy the job in `dir` starts, if any.
std::optional<fs::path> sweep_copied_from(const JobSpec& spec, const fs::path& dir);

}  // namespace muster
