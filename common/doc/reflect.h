// A struct declares its fields once, as a Type. Reading it with positions and fixes, writing it,
// and its JSON Schema all follow from that declaration (codec.h, schema.h).
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "common/doc/value.h"
#include "common/os/time.h"
#include "common/text/text.h"

namespace muster {

struct Type;

struct Field {
  std::string name;
  std::string doc;
  const Type* type = nullptr;
  std::function<void*(void*)> in;  // the member, given its struct
  bool is_required = false;
  bool is_kept_empty = false;
  std::optional<std::pair<double, double>> bounds = {};

  Field required() &&;
  // Written even when empty, so that readers need not check for it.
  Field kept_empty() &&;
  Field between(double low, double high) &&;
};

struct Type {
  enum class Shape { Leaf, Optional, List, Map, Record };
  using Visit = std::function<void(const std::string& key, const void* element)>;

  Shape shape = Shape::Leaf;

  // Leaf. `read` throws an Error with a fix.
  void (*read)(const Value&, void*) = nullptr;
  Value (*write)(const void*) = nullptr;
  Value (*schema)() = nullptr;

  // Optional, List and Map. Only a map's elements have keys.
  const Type* element = nullptr;
  void* (*add)(void* container, const std::string& key) = nullptr;
  void (*each)(const void* container, const Visit&) = nullptr;

  // Record.
  std::string name = {};
  std::string doc = {};
  std::vector<Field> fields = {};
  std::shared_ptr<void> defaults = {};
};

// Specialised for each type that is written as one value.
template <class T>
struct Leaf;

#define MUSTER_DECLARE_LEAF(T)         \
  template <>                          \
  struct Leaf<T> {                     \
    static T read(const Value& value); \
    static Value write(const T& from); \
    static Value schema();             \
  }

MUSTER_DECLARE_LEAF(std::string);
MUSTER_DECLARE_LEAF(bool);
MUSTER_DECLARE_LEAF(int);
MUSTER_DECLARE_LEAF(std::int64_t);
MUSTER_DECLARE_LEAF(double);
MUSTER_DECLARE_LEAF(Duration);
MUSTER_DECLARE_LEAF(Timestamp);
MUSTER_DECLARE_LEAF(Value);

// An enum has `const Strings& names_of(Enum)`, in the order of its values.
template <class Enum>
  requires std::is_enum_v<Enum>
const std::string& name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

// Declares an enum whose values are written as they are named.
#define MUSTER_ENUM(Enum, ...)                              \
  enum class Enum { __VA_ARGS__ };                          \
  inline const Strings& names_of(Enum /*unused*/) {         \
    static const Strings names = split_names(#__VA_ARGS__); \
    return names;                                           \
  }                                                         \
  static_assert(true)

// The items of "a, b, c".
Strings split_names(std::string_view list);
std::size_t read_choice(const Value& value, const Strings& names);
Value choice_schema(const Strings& names);

template <class Enum>
  requires std::is_enum_v<Enum>
struct Leaf<Enum> {
  static Enum read(const Value& value) {
    return static_cast<Enum>(read_choice(value, names_of(Enum{})));
  }
  static Value write(const Enum& from) { return name_of(from); }
  static Value schema() { return choice_schema(names_of(Enum{})); }
};

// Defines names_of for an enum whose values are written otherwise than they are named.
#define MUSTER_ENUM_NAMES(Enum, ...)       \
  const Strings& names_of(Enum) {          \
    static const Strings all{__VA_ARGS__}; \
    return all;                            \
  }                                        \
  static_assert(true)

template <class T>
const Type& type_of();

template <class T>
struct Describe {
  static Type type() {
    return {.read = [](const Value& value,
                       void* into) { *static_cast<T*>(into) = Leaf<T>::read(value); },
            .write = [](const void* from) { return Leaf<T>::write(*static_cast<const T*>(from)); },
            .schema = &Leaf<T>::schema};
  }
};

template <class T>
struct Describe<std::optional<T>> {
  static Type type() {
    return {.shape = Type::Shape::Optional,
            .element = &type_of<T>(),
            .add = [](void* into, const std::string&) -> void* {
              return &static_cast<std::optional<T>*>(into)->emplace();
            },
            .each =
                [](const void* from, const Type::Visit& visit) {
                  if (const auto& held = *static_cast<const std::optional<T>*>(from))
                    visit({}, &*held);
                }};
  }
};

template <class T>
struct Describe<std::vector<T>> {
  static Type type() {
    return {.shape = Type::Shape::List,
            .element = &type_of<T>(),
            .add = [](void* into, const std::string&) -> void* {
              return &static_cast<std::vector<T>*>(into)->emplace_back();
            },
            .each =
                [](const void* from, const Type::Visit& visit) {
                  for (const T& item : *static_cast<const std::vector<T>*>(from)) visit({}, &item);
                }};
  }
};

template <class T>
struct Describe<std::map<std::string, T>> {
  using Map = std::map<std::string, T>;
  static Type type() {
    return {.shape = Type::Shape::Map,
            .element = &type_of<T>(),
            .add = [](void* into, const std::string& key) -> void* {
              return &(*static_cast<Map*>(into))[key];
            },
            .each =
                [](const void* from, const Type::Visit& visit) {
                  for (const auto& [key, item] : *static_cast<const Map*>(from)) visit(key, &item);
                }};
  }
};

// A struct has `static Type describe()`, which returns a record(). Its lists and maps start empty.
template <class T>
const Type& type_of() {
  // Never destroyed: detached threads may still use it while the program exits.
  static const Type* const type = [] {
    if constexpr (requires { T::describe(); }) {
      return new Type(T::describe());
    } else {
      return new Type(Describe<T>::type());
    }
  }();
  return *type;
}

template <class Struct, class T>
Field field(const char* name, T Struct::*member, const char* doc = "") {
  return {name, doc, &type_of<T>(),
          [member](void* in) -> void* { return &(static_cast<Struct*>(in)->*member); }};
}

template <class Struct>
Type record(const char* name, const char* doc, std::vector<Field> fields) {
  Type type{.shape = Type::Shape::Record, .name = name, .doc = doc, .fields = std::move(fields)};
  type.defaults = std::make_shared<Struct>();
  return type;
}

// Names `fields` after the members in `list`: exit_code is written as exitCode.
std::vector<Field> named_after(std::string_view list, std::vector<Field> fields);

template <class Struct, class... Members>
Type record_of(const char* name, const char* list, const Struct& sample,
               const Members&... members) {
  const auto field_of = [&]<class T>(const T& member) {
    const auto offset =
        reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(&sample);
    return Field{.type = &type_of<T>(),
                 .in = [offset](void* in) { return static_cast<char*>(in) + offset; }};
  };
  return record<Struct>(name, "", named_after(list, {field_of(members)...}));
}

// Defines describe() for a struct whose fields have no documentation and no rules.
#define MUSTER_RECORD(Struct, ...)                                           \
  Type Struct::describe() {                                                  \
    struct Sample : Struct {                                                 \
      [[nodiscard]] Type type() const {                                      \
        return record_of<Struct>(#Struct, #__VA_ARGS__, *this, __VA_ARGS__); \
      }                                                                      \
    };                                                                       \
    return Sample{}.type();                                                  \
  }                                                                          \
  static_assert(true)

}  // namespace muster
