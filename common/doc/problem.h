#pragma once

#include <string>
#include <vector>

#include "common/doc/value.h"
#include "common/error.h"

namespace muster {

// One thing wrong with a document.
struct Problem {
  std::string field;  // "spec.command[2]"; empty if no field is to blame
  std::string what;
  std::string fix;
  SourcePosition at = {};
  std::string meant = {};   // for a misspelt or misplaced field, the one that was meant
  bool is_missing = false;  // it is required, and was not written
  std::vector<std::string> rests_on = {};  // other fields that a rule looked at to find this
};
using Problems = std::vector<Problem>;

// Carries every problem of a document, in the order of its lines.
class InvalidDocument : public Error {
 public:
  explicit InvalidDocument(Problems problems);
  [[nodiscard]] const Problems& problems() const { return problems_; }

 private:
  struct Sorted {};
  InvalidDocument(Sorted, Problems problems);

  Problems problems_;
};

// Where `field` is written in `document`, or else the nearest field around it that is.
SourcePosition position_of(const Value& document, std::string_view field);

// Throws InvalidDocument if there are problems, each with its place in `document`.
void refuse_if(Problems problems, const Value& document);

}  // namespace muster
