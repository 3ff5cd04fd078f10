#pragma once

#include <string>
#include <string_view>

namespace muster {

// For text that comes in pieces. Gives `take` each whole line without its end, and leaves the rest.
template <class Take>
void take_whole_lines(std::string& text, const Take& take) {
  std::size_t start = 0;
  for (auto end = text.find('\n'); end != std::string::npos; end = text.find('\n', start)) {
    take(std::string_view(text).substr(start, end - start));
    start = end + 1;
  }
  text.erase(0, start);
}

}  // namespace muster
