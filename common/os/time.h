#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace muster {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
// For deadlines.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// For people.
using Timestamp = std::chrono::time_point<std::chrono::system_clock, Duration>;

Instant now();
Timestamp wall_clock();
void sleep_for(Duration duration);

// "4h", "1h30m", "1.5s", "500ms", "01:30:00" or "1-12:00:00".
std::optional<Duration> parse_duration(std::string_view text);
// Exact: "1h30m".
std::string format_duration(Duration duration);
// To two units at most: "3m12s", "0.4s".
std::string approximate(Duration duration);

// RFC 3339 in UTC, with milliseconds.
std::string format_timestamp(Timestamp time);
std::optional<Timestamp> parse_timestamp(const std::string& text);

// Pauses between looks at something that cannot notify, such as a file on NFS: short just after
// a change, and growing while nothing happens.
class Pacer {
 public:
  explicit Pacer(Duration longest = 250ms) : longest_(longest) {}
  void saw_change() { changed_at_ = now(); }
  [[nodiscard]] Duration pause() const;

 private:
  Duration longest_;
  Instant changed_at_ = now();
};

}  // namespace muster
