#include "common/doc/reflect.h"

#include <cmath>

#include "common/error.h"

namespace muster {
namespace {

[[noreturn]] void expected(std::string_view what, const Value& found, std::string fix) {
  throw Error(ErrorKind::Usage, formatted("expected {}, found {}", what, found.describe()),
              std::move(fix));
}

Value typed(const char* type) { return Value::map({{"type", type}}); }

}  // namespace

Field Field::required() && {
  is_required = true;
  return std::move(*this);
}

Field Field::kept_empty() && {
  is_kept_empty = true;
  return std::move(*this);
}

Field Field::between(double low, double high) && {
  bounds = {low, high};
  return std::move(*this);
}

std::string Leaf<std::string>::read(const Value& value) {
  if (value.is_scalar()) return value.text;
  expected("text", value,
           value.is(Value::Kind::Null) ? R"(write "" for empty text, and quote "null" or "~")"
                                       : "quote it if it holds `: ` or starts with [ or {");
}
Value Leaf<std::string>::write(const std::string& from) { return from; }
Value Leaf<std::string>::schema() { return typed("string"); }

bool Leaf<bool>::read(const Value& value) {
  const std::string word = lowercase(value.text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  expected("true or false", value, "write true or false");
}
Value Leaf<bool>::write(const bool& from) { return from; }
Value Leaf<bool>::schema() { return typed("boolean"); }

std::int64_t Leaf<std::int64_t>::read(const Value& value) {
  if (const auto whole = parse_integer(trim(value.text))) return *whole;
  const auto number = parse_number(trim(value.text));
  if (number && *number == std::floor(*number) && std::abs(*number) < 9e15) {
    return static_cast<std::int64_t>(*number);
  }
  expected("a whole number", value, "write one in digits, such as 2");
}
Value Leaf<std::int64_t>::write(const std::int64_t& from) { return from; }
Value Leaf<std::int64_t>::schema() { return typed("integer"); }

int Leaf<int>::read(const Value& value) {
  const std::int64_t number = Leaf<std::int64_t>::read(value);
  if (number != static_cast<int>(number)) expected("a smaller number", value, "lower it");
  return static_cast<int>(number);
}
Value Leaf<int>::write(const int& from) { return from; }
Value Leaf<int>::schema() { return typed("integer"); }

double Leaf<double>::read(const Value& value) {
  if (const auto number = parse_number(trim(value.text))) return *number;
  expected("a number", value, "write one such as 1, 0.5 or 1e-4");
}
Value Leaf<double>::write(const double& from) { return from; }
Value Leaf<double>::schema() { return typed("number"); }

Duration Leaf<Duration>::read(const Value& value) {
  if (const auto duration = parse_duration(value.text)) return *duration;
  expected("a duration", value, "give it a unit, as in 30s, 90m or 4h, or write [days-]HH:MM:SS");
}
Value Leaf<Duration>::write(const Duration& from) { return format_duration(from); }
Value Leaf<Duration>::schema() {
  return Value::map(
      {{"type", "string"},
       {"pattern", "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"}});
}

Timestamp Leaf<Timestamp>::read(const Value& value) {
  if (const auto time = parse_timestamp(value.text)) return *time;
  expected("a time", value, "write it as 2026-01-31T12:00:00Z");
}
Value Leaf<Timestamp>::write(const Timestamp& from) { return format_timestamp(from); }
Value Leaf<Timestamp>::schema() {
  return Value::map({{"type", "string"}, {"format", "date-time"}});
}

Value Leaf<Value>::read(const Value& value) { return value; }
Value Leaf<Value>::write(const Value& from) { return from; }
Value Leaf<Value>::schema() { return Value::map(); }

Strings split_names(std::string_view list) { return split(replace_all(list, " ", ""), ','); }

std::vector<Field> named_after(std::string_view list, std::vector<Field> fields) {
  auto field = fields.begin();
  for (const std::string& member : split_names(list)) {
    for (std::string word : split(member, '_')) {
      if (!field->name.empty()) word[0] = static_cast<char>(std::toupper(word[0]));
      field->name += word;
    }
    ++field;
  }
  return fields;
}

std::size_t read_choice(const Value& value, const Strings& names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == trim(value.text)) return i;
  }
  const auto meant = closest(value.text, names);
  expected(names.size() == 1 ? "`" + names[0] + "`" : "one of " + join(names, ", "), value,
           meant ? formatted("did you mean `{}`?", *meant) : "write " + join(names, " or "));
}

Value choice_schema(const Strings& names) {
  return Value::map({{"type", "string"}, {"enum", Value::list_of(names)}});
}

}  // namespace muster
