#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/protocol/process_snapshot.h"

namespace muster {

struct Traceback {
  std::string exception;  // "ValueError: empty batch"
  // The innermost frame of the user's own code; empty if there is none.
  std::string location;  // "train.py:42 in save"
  std::string source;
  std::optional<Frame> place = {};  // the same, with its whole path
};

// Whether a file is Python's own, an installed package's or the probe's.
bool is_library(std::string_view path);

// The last Python traceback in `output` that passes through the user's code, or else the last of
// all. Paths are shown from `working_dir`.
std::optional<Traceback> find_traceback(const Strings& output, const std::string& working_dir);

// The same for each rank whose lines PyTorch marked with "[rankN]:", as in a launcher's output.
std::vector<Traceback> find_tracebacks_of_ranks(const Strings& output,
                                                const std::string& working_dir);

}  // namespace muster
