#pragma once

#include <exception>
#include <string>

#include "reporting/probe_reporter.h"

namespace muster::runtime {

// "std::runtime_error: bad batch"
std::string describe(const std::exception_ptr& error);

// While it lives, tells the witness of the two endings that run no destructor: exit(), and an
// exception that nothing catches.
class ExitWatch {
 public:
  explicit ExitWatch(ProbeReporter& reporter);
  ExitWatch(const ExitWatch&) = delete;
  ExitWatch& operator=(const ExitWatch&) = delete;
  ~ExitWatch();

 private:
  ProbeReporter* reporter_;
};

// From the first call on, SIGTERM only makes this true.
bool has_had_sigterm();

}  // namespace muster::runtime
