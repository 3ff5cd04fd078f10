#include "backends/copies/config_text.h"

#include <algorithm>

#include "common/encoding.h"
#include "common/json.h"
#include "common/yaml.h"
#include "jobspec/search_space.h"

namespace muster {
namespace {

using Kind = Value::Kind;

constexpr int kMostEndsTried = 400;

// Tags such as !include are the script's to understand.
Value parse_leniently(const std::string& text, const std::string& source) {
  Problems ignored;
  return parse_yaml(text, source, ignored);
}

std::size_t offset_of(const std::string& text, const Position& at) {
  std::size_t offset = 0;
  for (int line = 1; line < at.line; ++line) offset = text.find('\n', offset) + 1;
  for (int column = 1; column < at.column && offset < text.size(); ++column)
    offset += std::max<std::size_t>(1, utf8_length(std::string_view(text).substr(offset)));
  return offset;
}

class Edit {
 public:
  Edit(const std::string& text, const std::string& source, std::string key, Value value)
      : text_(text),
        source_(source),
        key_(std::move(key)),
        value_(std::move(value)),
        wanted_(parse_leniently(text, source)) {}

  std::string run() {
    Value* target = &wanted_;
    std::optional<Position> key_at;
    for (std::string_view rest = key_; !rest.empty();) {
      const std::string name(target->member(rest) != nullptr ? rest
                                                             : rest.substr(0, rest.find('.')));
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
      path_.push_back(name);
      const auto index = parse_integer(name).value_or(-1);
      if (index >= 0 && index < std::ssize(target->items)) {
        target = &target->items[index];
        key_at.reset();
      } else if (const Member* member = target->member(name)) {
        key_at = member->at;
        target = &(*target)[name];
      } else {
        return insert(*target, name, split(rest, '.'));
      }
    }
    const Position value_at = target->at;
    *target = value_;
    return replace(key_at ? text_.find(':', offset_of(text_, *key_at)) + 1
                          : offset_of(text_, value_at))
        .value_or(rewritten());
  }

 private:
  [[noreturn]] void refuse(const std::string& what, const std::string& fix) const {
    throw InvalidDocument({{"spec.configFile.set." + key_, what, fix}});
  }

  [[nodiscard]] std::string rewritten() const {
    return source_.ends_with(".json") ? write_json(wanted_, Layout::Indented) : write_yaml(wanted_);
  }

  // What refers to an anchored value changes with it, so then only the value itself is compared.
  [[nodiscard]] bool is_right(const std::string& candidate, bool is_anchored) const {
    try {
      const Value found = parse_leniently(candidate, source_);
      if (!is_anchored) return write_json(found) == write_json(wanted_);
      const Value* value = &found;
      for (const auto& name : path_) value = &value->get(name);
      return write_json(*value) == write_json(value_);
    } catch (const InvalidDocument&) {
      return false;
    }
  }

  // The parser does not say where a value ends, so each likely end is tried, the nearest first.
  [[nodiscard]] std::optional<std::string> replace(std::size_t start) const {
    const std::size_t first = text_.find_first_not_of(" \t", start);
    const bool is_anchored = first != std::string::npos && text_[first] == '&';
    if (is_anchored) start = std::min(text_.find_first_of(" \t\n", first), text_.size());
    const bool needs_space = is_anchored || (start > 0 && text_[start - 1] == ':');
    const std::string head =
        text_.substr(0, start) + (needs_space ? " " : "") + write_flow_yaml(value_);
    std::size_t end = start;
    for (int tries = 0; tries < kMostEndsTried && end <= text_.size(); ++tries, ++end) {
      end = std::min(text_.find_first_of(" \t\n,]}", end), text_.size());
      if (std::string candidate = head + text_.substr(end); is_right(candidate, is_anchored))
        return candidate;
    }
    return std::nullopt;
  }

  std::string insert(Value& map, const std::string& name, Words below) {
    if (!map.is(Kind::Map) && !map.is(Kind::Null)) {
      refuse(formatted("in {}, {} has no `{}`", source_, map.describe(), printable(name)),
             "set the whole value instead");
    }
    Words siblings;
    for (const auto& member : map.members) siblings.push_back(member.key);
    if (const auto meant = closest(name, siblings); meant && name.size() > 3) {
      refuse(
          formatted("{} has no `{}` there; did you mean `{}`?", source_, printable(name), *meant),
          "correct it, or add the new setting to the file");
    }
    Value value = value_;
    for (; !below.empty(); below.pop_back()) value = Value::map({{below.back(), value}});
    const Position at = map.members.empty() ? Position() : map.members[0].at;
    map.kind = Kind::Map;
    map.members.insert(map.members.begin(), {name, value});
    if (at.line == 0) return rewritten();
    const std::string line_break = "\n" + std::string(at.column - 1, ' ');
    for (const std::string& separator : {line_break, "," + line_break}) {
      std::string candidate = text_;
      candidate.insert(offset_of(text_, at),
                       write_flow_yaml(name) + ": " + write_flow_yaml(value) + separator);
      if (is_right(candidate, false)) return candidate;
    }
    return rewritten();
  }

  const std::string& text_;
  const std::string& source_;
  std::string key_;
  Value value_;
  Value wanted_;
  Words path_;
};

void resolve(Value& value, const JobSpec& spec, const Substitutions& values) {
  for (auto& item : value.items) resolve(item, spec, values);
  for (auto& member : value.members) resolve(member.value, spec, values);
  if (!value.is(Kind::Text)) return;
  const Words names = references_in(value.text);
  const bool is_whole = names.size() == 1 && value.text == "${" + names[0] + "}";
  if (is_whole && names[0].starts_with("params.")) {
    value = spec.params.at(names[0].substr(names[0].find('.') + 1));
  } else if (is_whole && (names[0] == "job.nodes" || names[0] == "job.ranksPerNode")) {
    value = Value::plain(values.at(names[0]));
  } else {
    value.text = substitute(value.text, values);
  }
}

void respell_numbers(Value& value) {
  if (value.is(Kind::Number)) value.text = readable_as_number(value.text);
  for (auto& item : value.items) respell_numbers(item);
  for (auto& member : value.members) respell_numbers(member.value);
}

}  // namespace

std::string with_settings(std::string text, const std::string& source,
                          const std::map<std::string, Value>& set) {
  parse_leniently(text, source);
  text = normalise_text(text, Position::named(source));
  for (const auto& [key, value] : set) text = Edit(text, source, key, value).run();
  return text;
}

std::map<std::string, Value> settings_of(const JobSpec& spec, const Substitutions& values) {
  auto settings = spec.config_file.value().set;
  for (auto& [key, value] : settings) {
    resolve(value, spec, values);
    respell_numbers(value);
  }
  return settings;
}

}  // namespace muster
