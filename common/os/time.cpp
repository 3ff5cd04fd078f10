#include "common/os/time.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <thread>

#include "common/text/text.h"

namespace muster {
namespace {

struct Unit {
  std::string_view name;
  Duration length;
};
constexpr std::array<Unit, 5> kUnits{{{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};
constexpr Duration kLongest = 24h * 3650;
constexpr Timestamp kYear10000(253'402'300'800s);

std::optional<Duration> parse_with_units(std::string_view text) {
  double total = 0;
  while (!text.empty()) {
    const auto digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto end = std::min(text.find_first_of("0123456789.", digits), text.size());
    const auto amount = parse_number(text.substr(0, digits));
    const auto name = trim(text.substr(digits, end - digits));
    const auto* unit = std::find_if(kUnits.begin(), kUnits.end(),
                                    [&](const Unit& known) { return known.name == name; });
    if (!amount || unit == kUnits.end()) return std::nullopt;
    total += *amount * static_cast<double>(unit->length.count());
    text.remove_prefix(end);
  }
  if (total > static_cast<double>(kLongest.count())) return std::nullopt;
  return Duration(std::llround(total));
}

// Two fields are refused: Slurm reads 10:30 as minutes and seconds, and most people do not.
std::optional<Duration> parse_clock_form(std::string_view text) {
  const Strings days = split(text, '-');
  const Strings fields = split(days.back(), ':');
  if (days.size() > 2 || fields.size() != 3) return std::nullopt;
  if (text.find_first_not_of("0123456789:-") != std::string_view::npos) return std::nullopt;
  return parse_with_units(
      formatted("{}d{}h{}m{}s", days.size() == 2 ? days[0] : "0", fields[0], fields[1], fields[2]));
}

}  // namespace

Instant now() { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }

Timestamp wall_clock() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

void sleep_for(Duration duration) { std::this_thread::sleep_for(duration); }

std::optional<Duration> parse_duration(std::string_view text) {
  text = trim(text);
  if (text.empty()) return std::nullopt;
  if (text == "0") return 0ms;
  return contains(text, ":") ? parse_clock_form(text) : parse_with_units(text);
}

std::string format_duration(Duration duration) {
  std::string text;
  for (const auto& unit : kUnits) {
    if (duration >= unit.length) text += formatted("{}{}", duration / unit.length, unit.name);
    duration %= unit.length;
  }
  return text.empty() ? "0s" : text;
}

std::string approximate(Duration duration) {
  duration = std::max(duration, 0ms);
  if (duration < 10s) return formatted("{:.1f}s", static_cast<double>(duration.count()) / 1000);
  const Duration step = duration < 1h ? Duration(1s) : duration < 24h ? Duration(1min) : 1h;
  return format_duration(duration - duration % step);
}

std::string format_timestamp(Timestamp time) {
  // Not to_time_t, whose nanoseconds overflow outside the years 1678 to 2262.
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t seconds = whole.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &parts);
  return formatted("{}.{:03}Z", text.data(), (time - whole).count());
}

std::optional<Timestamp> parse_timestamp(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr || !text.ends_with('Z')) return std::nullopt;
  const std::string_view decimals(rest, text.data() + text.size() - 1);
  const auto fraction = decimals.empty() ? 0.0 : parse_number(decimals);
  if (!fraction || *fraction < 0 || *fraction >= 1) return std::nullopt;
  const Timestamp time(std::chrono::seconds(timegm(&parts)) +
                       Duration(std::llround(*fraction * 1000)));
  return time < kYear10000 ? std::optional(time) : std::nullopt;
}

Duration Pacer::pause() const {
  return std::clamp<Duration>((now() - changed_at_) / 10, 1ms, longest_);
}

}  // namespace muster
