#include "common/doc/codec.h"

#include <algorithm>

namespace muster {
namespace {

using Kind = Value::Kind;
using Shape = Type::Shape;

// Past this many, finding a fix for each would only delay the refusal.
constexpr std::size_t kMostProblems = 500;

std::string dotted(const std::string& path, const std::string& name) {
  return path.empty() ? name : path + "." + name;
}

// The path of a field called `name` anywhere in `type`.
std::optional<std::string> find_field(const Type& type, const std::string& name,
                                      const std::string& path) {
  if (type.shape == Shape::Optional) return find_field(*type.element, name, path);
  for (const auto& field : type.fields) {
    if (field.name == name) return dotted(path, name);
  }
  for (const auto& field : type.fields) {
    if (auto found = find_field(*field.type, name, dotted(path, field.name))) return found;
  }
  return std::nullopt;
}

// The steps from the root to a value. They become text only for a problem.
struct Path {
  const Path* parent = nullptr;
  std::string_view name;
  std::optional<std::size_t> index = {};

  [[nodiscard]] std::string text() const {
    if (parent == nullptr) return std::string(name);
    return index ? formatted("{}[{}]", parent->text(), *index)
                 : dotted(parent->text(), std::string(name));
  }
};

class Decoder {
 public:
  Decoder(const Type& root, std::string root_path, Unknown unknown, Problems& problems)
      : root_(root), root_path_(std::move(root_path)), unknown_(unknown), problems_(problems) {}

  // `at` is the value's key, which is the place to blame for what the value lacks.
  void read(const Value& value, const Type& type, void* object, const Path& path,
            const SourcePosition& at) {
    if (problems_.size() >= kMostProblems) return;
    switch (type.shape) {
      case Shape::Leaf: try { type.read(value, object);
        } catch (const Error& error) {
          problems_.push_back(
              {path.text(), error.what(), error.fix(), value.is(Kind::Null) ? at : value.at});
        }
        return;
      case Shape::Optional: read(value, *type.element, type.add(object, {}), path, at); return;
      case Shape::List:
        if (!require(value, Kind::List, path, at)) return;
        for (std::size_t i = 0; i < value.items.size(); ++i) {
          read(value.items[i], *type.element, type.add(object, {}), {&path, {}, i},
               value.items[i].at);
        }
        return;
      case Shape::Map:
        if (!require(value, Kind::Map, path, at)) return;
        for (const auto& member : value.members) {
          read(member.value, *type.element, type.add(object, member.key), {&path, member.key},
               member.at);
        }
        return;
      case Shape::Record:
        if (require(value, Kind::Map, path, at)) read_record(value, type, object, path, at);
        return;
    }
  }

 private:
  bool require(const Value& value, Kind kind, const Path& path, const SourcePosition& at) {
    if (value.is(kind)) return true;
    const bool list = kind == Kind::List;
    problems_.push_back(
        {path.text(),
         formatted("expected {}, found {}", list ? "a list" : "a mapping", value.describe()),
         list ? "write it as [first, second]"
              : "write `name: value` pairs, with a space after each colon",
         value.is(Kind::Null) ? at : value.at});
    return false;
  }

  void read_record(const Value& value, const Type& type, void* object, const Path& path,
                   const SourcePosition& at) {
    Strings accounted_for;
    for (const auto& member : value.members) {
      const auto field = std::find_if(type.fields.begin(), type.fields.end(),
                                      [&](const Field& known) { return known.name == member.key; });
      if (field == type.fields.end()) {
        if (unknown_ == Unknown::Refuse && problems_.size() < kMostProblems) {
          accounted_for.push_back(refuse(member, type, path.text()));
        }
      } else if (!member.value.is(Kind::Null)) {
        if (field->is_required) accounted_for.push_back(field->name);
        read_field(member, *field, field->in(object), {&path, field->name});
      }
    }
    for (const auto& field : type.fields) {
      if (!field.is_required || contains(accounted_for, field.name)) continue;
      problems_.push_back({dotted(path.text(), field.name),
                           formatted("`{}` is missing", field.name),
                           formatted("add it. {}", field.doc),
                           at,
                           {},
                           true});
    }
  }

  void read_field(const Member& member, const Field& field, void* object, const Path& path) {
    const std::size_t before = problems_.size();
    const auto number = field.bounds ? parse_number(trim(member.value.text)) : std::nullopt;
    if (number && (*number < field.bounds->first || *number > field.bounds->second)) {
      problems_.push_back(
          {path.text(), formatted("{} is out of range", member.value.describe()),
           formatted("use a number from {} to {}", field.bounds->first, field.bounds->second),
           member.value.at});
    }
    if (problems_.size() == before) read(member.value, *field.type, object, path, member.at);
  }

  // Returns the field that was probably meant, so that it is not also reported as missing.
  std::string refuse(const Member& member, const Type& type, const std::string& path) {
    Strings names;
    for (const auto& field : type.fields) names.push_back(field.name);
    Problem problem{dotted(path, member.key), "unknown field " + Value(member.key).describe(),
                    "remove it; the fields here are " + join(names, ", "), member.at};
    const auto elsewhere = find_field(root_, member.key, root_path_);
    const auto meant = elsewhere ? std::nullopt : closest(member.key, names);
    if (elsewhere) {
      problem.fix = formatted("it belongs at `{}`; check the indentation", *elsewhere);
      problem.meant = *elsewhere;
    } else if (meant) {
      problem.what += formatted("; did you mean `{}`?", *meant);
      problem.fix = formatted("rename it to `{}`", *meant);
      problem.meant = dotted(path, *meant);
    } else if (contains(member.key, ":")) {
      problem.fix = "put a space after the colon";
    }
    problems_.push_back(std::move(problem));
    return meant.value_or("");
  }

  const Type& root_;
  std::string root_path_;
  Unknown unknown_;
  Problems& problems_;
};

bool is_empty(const Value& value) {
  return value.text.empty() && value.items.empty() && value.members.empty();
}

}  // namespace

Value encode(const Type& type, const void* object) {
  if (type.shape == Shape::Leaf) return type.write(object);
  Value value = type.shape == Shape::Optional ? Value()
                : type.shape == Shape::List   ? Value::list()
                                              : Value::map();
  value.members.reserve(type.fields.size());
  for (const auto& field : type.fields) {
    Value member = encode(*field.type, field.in(const_cast<void*>(object)));
    const bool kept = field.is_required || field.is_kept_empty ||
                      field.type->shape == Shape::Optional || !is_empty(member);
    if (kept && !member.is(Kind::Null)) value.members.push_back({field.name, std::move(member)});
  }
  if (type.shape == Shape::Record) return value;
  type.each(object, [&](const std::string& key, const void* element) {
    Value encoded = encode(*type.element, element);
    if (type.shape == Shape::List) {
      value.items.push_back(std::move(encoded));
    } else if (type.shape == Shape::Map) {
      value.members.push_back({key, std::move(encoded)});
    } else {
      value = std::move(encoded);
    }
  });
  return value;
}

void decode(const Value& value, const Type& type, void* object, Unknown unknown, Problems& problems,
            const std::string& path) {
  Decoder(type, path, unknown, problems).read(value, type, object, {.name = path}, value.at);
}

}  // namespace muster
