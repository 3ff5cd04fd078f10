#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace muster {

// It decides the exit code and the HTTP status.
enum class ErrorKind { Usage, NotFound, Conflict, Unavailable, System, Forbidden };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& what, std::string fix = {}, int error_number = 0)
      : std::runtime_error(what), kind_(kind), fix_(std::move(fix)), error_number_(error_number) {}

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  [[nodiscard]] const std::string& fix() const { return fix_; }
  // The errno of the system call that failed, or 0.
  [[nodiscard]] int error_number() const { return error_number_; }

 private:
  ErrorKind kind_;
  std::string fix_;
  int error_number_;
};

// "cannot <action>: <what errno says>"
[[nodiscard]] Error system_error(const std::string& action);

// Of any exception: one that is no Error is the system's fault, and has no fix.
[[nodiscard]] ErrorKind kind_of(const std::exception& error);
[[nodiscard]] std::string fix_of(const std::exception& error);

// The message, then the fix on a line of its own.
[[nodiscard]] std::string explain(const std::exception& error);

}  // namespace muster
