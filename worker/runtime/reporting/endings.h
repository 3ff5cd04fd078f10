#pragma once

#include <exception>
#include <string>

#include "reporting/witness.h"

namespace muster::runtime {

// "std::runtime_error: bad batch"
std::string describe(const std::exception_ptr& error);

// While it lives, tells the witness of the two endings that run no destructor: exit(), and an
// exception that nothing catches.
class EndingWatch {
 public:
  explicit EndingWatch(Witness& witness);
  EndingWatch(const EndingWatch&) = delete;
  EndingWatch& operator=(const EndingWatch&) = delete;
  ~EndingWatch();

 private:
  Witness* witness_;
};

// From the first call on, SIGTERM only makes this true.
bool has_had_sigterm();

}  // namespace muster::runtime
