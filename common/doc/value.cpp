#include "common/doc/value.h"

#include <cmath>

#include "common/text/text.h"

namespace muster {
namespace {

// 007 is a name, not a number.
bool reads_as_number(std::string_view text) {
  if (!parse_number(text)) return false;
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  return text.size() < 2 || text[0] != '0' || text[1] < '0' || text[1] > '9';
}

}  // namespace

SourcePosition SourcePosition::named(std::string source) {
  return {.source = std::make_shared<const std::string>(std::move(source))};
}

Value::Value() = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value::~Value() = default;

// By value, so that a value can be replaced by one of its own parts.
Value& Value::operator=(Value other) noexcept {
  kind = other.kind;
  text.swap(other.text);
  items.swap(other.items);
  members.swap(other.members);
  at = std::move(other.at);
  return *this;
}

Value::Value(std::string string) : kind(Kind::Text), text(std::move(string)) {}
Value::Value(const char* string) : kind(Kind::Text), text(string) {}
Value::Value(bool flag) : kind(Kind::Bool), text(flag ? "true" : "false") {}
Value::Value(int number) : kind(Kind::Number), text(std::to_string(number)) {}
Value::Value(std::int64_t number) : kind(Kind::Number), text(std::to_string(number)) {}
Value::Value(double number)
    : kind(std::isfinite(number) ? Kind::Number : Kind::Null), text(formatted("{}", number)) {}

Value Value::list(std::vector<Value> items) {
  Value value;
  value.kind = Kind::List;
  value.items = std::move(items);
  return value;
}

Value Value::list_of(const std::vector<std::string>& texts) {
  return list({texts.begin(), texts.end()});
}

Value Value::map() { return map({}); }

Value Value::map(std::vector<Member> members) {
  Value value;
  value.kind = Kind::Map;
  value.members = std::move(members);
  return value;
}

Value Value::plain(std::string spelling) {
  static const Strings kBooleans{"true", "True", "TRUE", "false", "False", "FALSE"};
  Value value(std::move(spelling));
  if (reads_as_number(value.text)) value.kind = Kind::Number;
  if (contains(kBooleans, value.text)) value.kind = Kind::Bool;
  return value;
}

bool Value::is_scalar() const { return is(Kind::Bool) || is(Kind::Number) || is(Kind::Text); }

std::string Value::describe() const {
  if (is(Kind::Null)) return "nothing";
  if (is(Kind::List)) return "a list";
  if (is(Kind::Map)) return "a mapping";
  return "`" + shorten(printable(text), 60) + "`";
}

const Member* Value::member(std::string_view key) const {
  for (const auto& candidate : members) {
    if (candidate.key == key) return &candidate;
  }
  return nullptr;
}

const Value* Value::find(std::string_view key) const {
  const Member* found = member(key);
  return found != nullptr ? &found->value : nullptr;
}

const Value& Value::get(std::string_view key) const {
  static const Value* const missing = new Value;
  const Value* found = find(key);
  return found != nullptr ? *found : *missing;
}

Value& Value::operator[](std::string_view key) {
  if (is(Kind::Null)) kind = Kind::Map;
  for (auto& candidate : members) {
    if (candidate.key == key) return candidate.value;
  }
  members.push_back({std::string(key), {}});
  return members.back().value;
}

void Value::erase(std::string_view key) {
  std::erase_if(members, [&](const Member& candidate) { return candidate.key == key; });
}

void merge_defaults(Value& value, const Value& defaults) {
  if (value.is(Value::Kind::Null)) {
    value = defaults;
  } else if (value.is(Value::Kind::Map)) {
    for (const auto& fallback : defaults.members) {
      if (value.member(fallback.key) == nullptr) {
        value.members.push_back(fallback);
      } else {
        merge_defaults(value[fallback.key], fallback.value);
      }
    }
  }
}

}  // namespace muster
