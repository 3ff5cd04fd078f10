#include "storage/manifest.h"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "storage/crc32.h"

namespace muster::runtime {
namespace {

using nlohmann::json;

std::string text_of(const json& document) {
  return document.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

// Writing a document recurses, so one that is nested without end must not get that far.
json parse_shallow(std::string_view text) {
  return json::parse(
      text, [](int depth, json::parse_event_t, json&) { return depth < 8; }, false);
}

// JSON has no infinity, which is what a "best loss so far" starts as.
json write_number(double value) {
  return std::isfinite(value) ? json(value) : json(std::to_string(value));
}

double read_number(const json& value) {
  if (!value.is_string()) return value.get<double>();
  const auto& text = value.get_ref<const std::string&>();
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// json::get() would cast any number, which is undefined for a float that is out of range.
template <class Integer>
Integer read_whole(const json& value) {
  const bool fits =
      value.is_number_unsigned()
          ? std::in_range<Integer>(value.get<std::uint64_t>())
          : value.is_number_integer() && std::in_range<Integer>(value.get<std::int64_t>());
  if (!fits) throw std::out_of_range(value.type_name());
  return value.get<Integer>();
}

json write_digest(const FileDigest& file) { return {{"bytes", file.bytes}, {"crc32", file.crc32}}; }

FileDigest read_digest(const json& file) {
  return {.bytes = read_whole<std::uint64_t>(file.at("bytes")),
          .crc32 = read_whole<std::uint32_t>(file.at("crc32"))};
}

}  // namespace

std::string write_manifest(const Manifest& manifest) {
  json values = json::object();
  for (const auto& [name, value] : manifest.position.values) values[name] = write_number(value);
  json document = {{"format", kCheckpointFormat},
                   {"step", manifest.position.step},
                   {"epoch", manifest.position.epoch},
                   {"batch", manifest.position.batch},
                   {"values", values},
                   {"worldSize", manifest.world_size},
                   {"settings", manifest.settings},
                   {"model", write_digest(manifest.model)},
                   {"state", write_digest(manifest.state)}};
  const std::uint32_t checksum = crc32_of(text_of(document));
  document["crc32"] = checksum;
  return text_of(document);
}

std::optional<Manifest> parse_manifest(std::string_view text) {
  try {
    json document = parse_shallow(text);
    const auto checksum = read_whole<std::uint64_t>(document.at("crc32"));
    document.erase("crc32");
    if (checksum != crc32_of(text_of(document)) || document.at("format") != kCheckpointFormat) {
      return std::nullopt;
    }
    Manifest manifest{.position = {.step = read_whole<std::int64_t>(document.at("step")),
                                   .epoch = read_whole<int>(document.at("epoch")),
                                   .batch = read_whole<std::size_t>(document.at("batch"))},
                      .world_size = read_whole<int>(document.at("worldSize")),
                      .settings = document.at("settings").get<Settings>(),
                      .model = read_digest(document.at("model")),
                      .state = read_digest(document.at("state"))};
    for (const auto& [name, value] : document.at("values").items()) {
      manifest.position.values[name] = read_number(value);
    }
    return manifest;
  } catch (const json::exception&) {
    return std::nullopt;
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

std::optional<std::int64_t> format_of_manifest(std::string_view text) {
  json document = parse_shallow(text);
  const auto format = document.find("format");
  if (format == document.end() || !format->is_number_integer()) return std::nullopt;
  const auto claimed = format->get<std::int64_t>();
  // If the checksum holds with our own number, then it is the number that was damaged.
  *format = kCheckpointFormat;
  return parse_manifest(text_of(document)) ? kCheckpointFormat : claimed;
}

std::optional<Difference> first_difference(const Settings& theirs, const Settings& ours) {
  const auto value_in = [](const Settings& settings, const std::string& name) {
    return settings.contains(name) ? settings.at(name) : "unset";
  };
  for (const Settings* side : {&ours, &theirs}) {
    for (const auto& [name, value] : *side) {
      Difference difference{name, value_in(theirs, name), value_in(ours, name)};
      if (difference.theirs != difference.ours) return difference;
    }
  }
  return std::nullopt;
}

}  // namespace muster::runtime
