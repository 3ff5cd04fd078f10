#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

// Lines and columns count from 1. Zero means that the source has none, as with a flag.
struct SourcePosition {
  std::shared_ptr<const std::string> source;
  int line = 0;
  int column = 0;

  static SourcePosition named(std::string source);
};

struct Member;

// A JSON or YAML tree. Unlike the libraries' own, it remembers where each value was written and how
// each scalar was spelled, so that 1.10 can stay 1.10.
struct Value {
  enum class Kind { Null, Bool, Number, Text, List, Map };

  Kind kind = Kind::Null;
  std::string text;
  std::vector<Value> items;
  std::vector<Member> members;
  SourcePosition at;

  Value();
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(Value other) noexcept;
  ~Value();

  Value(std::string string);
  Value(const char* string);
  Value(bool flag);
  Value(int number);
  Value(std::int64_t number);
  Value(double number);
  static Value list(std::vector<Value> items = {});
  static Value list_of(const std::vector<std::string>& texts);
  static Value map();
  static Value map(std::vector<Member> members);
  // A scalar written without quotes: a number or a boolean if it reads as one.
  static Value plain(std::string spelling);

  [[nodiscard]] bool is(Kind wanted) const { return kind == wanted; }
  [[nodiscard]] bool is_scalar() const;
  // "a list", "`abc`": for messages.
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] const Member* member(std::string_view key) const;
  [[nodiscard]] const Value* find(std::string_view key) const;
  // Null if the key is missing, so that calls can be chained.
  [[nodiscard]] const Value& get(std::string_view key) const;
  // Makes this a map if it is null, and adds the key if it is missing.
  Value& operator[](std::string_view key);
  void erase(std::string_view key);
};

struct Member {
  std::string key;
  Value value;
  SourcePosition at = {};
};

// Fills in what `value` leaves unset, through nested maps.
void merge_defaults(Value& value, const Value& defaults);

}  // namespace muster
