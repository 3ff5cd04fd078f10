#pragma once

#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>

namespace muster::runtime {

// A mistake in the command line or the environment, as opposed to a failure while running.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// `name` is the option or variable that `text` came from.
template <class Integer>
Integer parse_integer(std::string_view name, std::string_view text, Integer low, Integer high) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < low || value > high) {
    throw UsageError(std::string(name) + " must be a whole number from " + std::to_string(low) +
                     " to " + std::to_string(high) + ", not '" + std::string(text) + "'");
  }
  return value;
}

}  // namespace muster::runtime
