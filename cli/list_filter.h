#pragma once

#include "common/command_line.h"
#include "controller/service.h"

namespace muster {

// The options that choose which jobs and sweeps are listed.
class ListFilter {
 public:
  std::vector<Option> options();
  [[nodiscard]] bool is_given() const { return !phases_.empty() || !labels_.empty() || since_; }
  // Throws ErrorKind::Usage if an option's value is bad.
  [[nodiscard]] std::function<bool(const Document&)> test(Timestamp time) const;

 private:
  Strings phases_, labels_;
  std::optional<std::string> since_;
};

}  // namespace muster
