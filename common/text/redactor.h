// Takes secrets out of text: values that are known, and the forms in which services issue them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/text/text.h"

namespace muster {

constexpr const char* kMask = "***";

class Redactor {
 public:
  struct Span {
    std::size_t start, end;
  };

  // A value of several lines is taken line by line. Those under 6 bytes are left out: they would
  // be found in innocent text.
  explicit Redactor(const Strings& secrets = {});

  // Also takes out the start of a secret where the text was cut short.
  void redact(std::string& text) const;
  void redact(Strings& lines) const;

  // In order, and without overlaps.
  [[nodiscard]] std::vector<Span> find(std::string_view text) const;
  // Where the rest of `text` may be the start of a secret; its size if nowhere.
  [[nodiscard]] std::size_t start_of_unfinished(std::string_view text) const;

 private:
  Strings secrets_;
};

// For text that comes in pieces, which may split a secret. Only what may be one is held back.
class RedactedStream {
 public:
  explicit RedactedStream(const Redactor& redactor) : redactor_(&redactor) {}

  std::string add(std::string_view piece);
  // What was held back.
  std::string finish();

 private:
  std::string release(std::size_t end);

  const Redactor* redactor_;
  std::string text_;  // the end of what was released, for context, and then what is held
  std::size_t released_ = 0;
};

}  // namespace muster
