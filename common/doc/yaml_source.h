#pragma once

#include <yaml-cpp/exceptions.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/doc/problem.h"
#include "common/text/text.h"

namespace muster {

// The text of a YAML file, for looking at what surrounds a place that the parser names.
class YamlSource {
 public:
  YamlSource(std::string bytes, SourcePosition file);

  [[nodiscard]] std::string_view line(int number) const;
  [[nodiscard]] SourcePosition at(const YAML::Mark& mark) const;
  // Indentation that looks like spaces and is not.
  [[nodiscard]] std::optional<Problem> false_indent(int number) const;
  // What the parser's complaint most likely means, and how to mend it.
  [[nodiscard]] Problem syntax_problem(const YAML::Exception& error) const;

 private:
  std::string text_;
  Strings lines_;
  SourcePosition file_;
  // The line and offset of each byte that starts no character.
  std::vector<std::pair<int, int>> continuations_;
};

}  // namespace muster
