#include "common/doc/sparse_json.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "common/error.h"

namespace muster {
namespace {

// The member as a T, if that is its type.
template <class T, class Void>
auto* held_as(const Type& type, Void* object) {
  using Held = std::conditional_t<std::is_const_v<Void>, const T, T>;
  return &type == &type_of<T>() ? static_cast<Held*>(object) : nullptr;
}

template <class T>
bool are_equal_as(const void* left, const void* right) {
  return *static_cast<const T*>(left) == *static_cast<const T*>(right);
}

bool are_equal_leaves(const Type& type, const void* left, const void* right) {
  if (&type == &type_of<bool>()) return are_equal_as<bool>(left, right);
  if (&type == &type_of<int>()) return are_equal_as<int>(left, right);
  if (&type == &type_of<std::int64_t>()) return are_equal_as<std::int64_t>(left, right);
  if (&type == &type_of<double>()) return are_equal_as<double>(left, right);
  if (&type == &type_of<std::string>()) return are_equal_as<std::string>(left, right);
  const Value one = type.write(left), other = type.write(right);
  return one.kind == other.kind && one.text == other.text && one.items.empty() &&
         one.members.empty();
}

// Whether it stands for itself between quotes.
bool is_plain_in_json(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

class StructWriter {
 public:
  explicit StructWriter(std::string& out) : out_(out) {}

  // `usual` is what the reader starts from, or null to write what `encode` would.
  void write(const Type& type, const void* object, const void* usual) {
    if (type.shape == Type::Shape::Leaf) return write_leaf(type, object);
    if (type.shape == Type::Shape::Record) return write_record(type, object, usual);
    const bool is_map = type.shape == Type::Shape::Map;
    const bool is_optional = type.shape == Type::Shape::Optional;
    if (!is_optional) out_ += is_map ? '{' : '[';
    const std::size_t start = out_.size();
    const auto write_element = [&](const std::string& key, const void* element) {
      if (is_map) out_.append(write_json(key)) += ':';
      // A leaf or a list has no defaults, and any pointer says that its text is sparse.
      const void* defaults = type.element->defaults ? type.element->defaults.get() : usual;
      write(*type.element, element, usual != nullptr ? defaults : nullptr);
      out_ += ',';
    };
    type.each(object, std::cref(write_element));
    const bool has_any = out_.size() > start;
    if (has_any) out_.pop_back();
    if (!is_optional) out_ += is_map ? '}' : ']';
    if (is_optional && !has_any) out_ += "null";
  }

 private:
  void write_leaf(const Type& type, const void* object) {
    const auto* text = held_as<std::string>(type, object);
    if (text != nullptr && std::ranges::all_of(*text, [](char c) { return is_plain_in_json(c); })) {
      out_.append(1, '"').append(*text) += '"';
    } else if (const auto* number = held_as<int>(type, object)) {
      out_ += std::to_string(*number);
    } else if (const auto* wide = held_as<std::int64_t>(type, object)) {
      out_ += std::to_string(*wide);
    } else if (const auto* flag = held_as<bool>(type, object)) {
      out_ += *flag ? "true" : "false";
    } else {
      out_ += write_json(type.write(object));
    }
  }

  void write_record(const Type& type, const void* object, const void* usual) {
    out_ += '{';
    for (const Field& field : type.fields) {
      const void* member = field.in(const_cast<void*>(object));
      const void* usual_member = usual != nullptr ? field.in(const_cast<void*>(usual)) : nullptr;
      if (is_left_out(field, member, usual_member)) continue;
      const std::size_t before = out_.size();
      out_ += '"';
      out_.append(field.name).append("\":");
      const std::size_t start = out_.size();
      write(*field.type, member, usual_member);
      if (says_nothing(field, std::string_view(out_).substr(start), usual != nullptr)) {
        out_.resize(before);
      } else {
        out_ += ',';
      }
    }
    if (out_.back() == ',') out_.pop_back();
    out_ += '}';
  }

  static bool is_left_out(const Field& field, const void* member, const void* usual) {
    const Type& type = *field.type;
    if (field.is_required || field.is_kept_empty || type.shape == Type::Shape::Record) return false;
    if (type.shape == Type::Shape::Leaf)
      return usual != nullptr && are_equal_leaves(type, member, usual);
    bool is_empty = true;
    type.each(member, [&](const std::string&, const void*) { is_empty = false; });
    return is_empty;
  }

  static bool says_nothing(const Field& field, std::string_view text, bool is_sparse) {
    if (text == "null") return true;
    const Type::Shape shape = field.type->shape;
    if (field.is_required || shape == Type::Shape::Optional) return false;
    if (is_sparse ? shape == Type::Shape::Leaf : field.is_kept_empty) return false;
    return text == "{}" || text == "[]" || text == R"("")";
  }

  std::string& out_;
};

// It reads plain text and numbers itself, in a quarter of a general parser's time, and gives any
// other scalar to parse_json. Returning false leaves the text to the decoder that explains
// problems.
class StructFiller {
 public:
  explicit StructFiller(std::string_view text) : rest_(text) {}

  bool read(const Type& type, void* object, const Field* field = nullptr) {
    switch (type.shape) {
      case Type::Shape::Leaf: return read_leaf(type, object, field);
      case Type::Shape::Optional: return read(*type.element, type.add(object, {}), field);
      case Type::Shape::List:
        return read_items('[', ']', [&] { return read(*type.element, type.add(object, {})); });
      case Type::Shape::Map:
        return read_items('{', '}', [&] {
          std::string key;
          return read_text(key) && take(':') && read(*type.element, type.add(object, key));
        });
      case Type::Shape::Record: return read_record(type, object);
    }
    return false;
  }

  bool is_at_end() {
    skip_space();
    return rest_.empty();
  }

 private:
  void skip_space() {
    const auto is_space = [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; };
    while (!rest_.empty() && is_space(rest_.front())) rest_.remove_prefix(1);
  }

  std::string_view cut(std::size_t size) {
    const std::string_view head = rest_.substr(0, size);
    rest_.remove_prefix(head.size());
    return head;
  }

  template <class Text>
  bool take(const Text& expected) {
    skip_space();
    if (!rest_.starts_with(expected)) return false;
    if constexpr (std::is_same_v<Text, char>) {
      rest_.remove_prefix(1);
    } else {
      rest_.remove_prefix(std::string_view(expected).size());
    }
    return true;
  }

  template <class ReadItem>
  bool read_items(char open, char close, const ReadItem& read_item) {
    if (!take(open)) return false;
    if (take(close)) return true;
    do {
      if (!read_item()) return false;
    } while (take(','));
    return take(close);
  }

  // Fields come in the order of their declaration.
  bool read_record(const Type& type, void* object) {
    auto next = type.fields.begin();
    const auto read_field = [&] {
      if (!take('"')) return false;
      const std::string_view name = cut(rest_.find('"'));
      while (next != type.fields.end() && next->name != name && !next->is_required) ++next;
      if (next == type.fields.end() || next->name != name || !take('"') || !take(':')) return false;
      const Field& field = *next++;
      return take("null") ? !field.is_required : read(*field.type, field.in(object), &field);
    };
    return read_items('{', '}', read_field) &&
           std::ranges::none_of(next, type.fields.end(), &Field::is_required);
  }

  bool read_text(std::string& into) {
    skip_space();
    if (!rest_.starts_with('"')) return false;
    std::size_t end = 1;
    while (end < rest_.size() && is_plain_in_json(rest_[end])) ++end;
    if (end < rest_.size() && rest_[end] == '"') {
      into = std::string(cut(end + 1).substr(1, end - 1));  // Assigning would leave room to grow.
      return true;
    }
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    into = parse_json(cut(end + 1)).text;
    return true;
  }

  // JSON has no 007, .5, 1. or inf, all of which from_chars would take.
  template <class Number>
  static bool read_number(const Type& type, void* object, std::string_view word) {
    auto* into = held_as<Number>(type, object);
    if (into == nullptr) return false;
    const std::string_view digits = word.substr(word.starts_with('-') ? 1 : 0);
    const auto is_digit = [&](std::size_t at) {
      return at < digits.size() && digits[at] >= '0' && digits[at] <= '9';
    };
    const std::size_t dot = digits.find('.');
    if (!is_digit(0) || (digits[0] == '0' && is_digit(1)) ||
        (dot != std::string_view::npos && !is_digit(dot + 1)))
      return false;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), *into);
    return error == std::errc() && end == word.data() + word.size();
  }

  bool read_leaf(const Type& type, void* object, const Field* field) {
    const bool is_bounded = field != nullptr && field->bounds;
    skip_space();
    if (rest_.starts_with('"')) {
      if (is_bounded) return false;
      if (auto* into = held_as<std::string>(type, object)) return read_text(*into);
      std::string text;
      read_text(text);
      type.read(Value(std::move(text)), object);
      return true;
    }
    const auto is_end = [](char c) { return c == ',' || c == '}' || c == ']' || c <= ' '; };
    const std::string_view word = cut(std::ranges::find_if(rest_, is_end) - rest_.begin());
    if (is_bounded) {
      const auto number = parse_number(word);
      if (!number || *number < field->bounds->first || *number > field->bounds->second)
        return false;
    }
    if (auto* flag = held_as<bool>(type, object)) {
      *flag = word == "true";
      return *flag || word == "false";
    }
    if (!read_number<int>(type, object, word) && !read_number<std::int64_t>(type, object, word) &&
        !read_number<double>(type, object, word))
      type.read(parse_json(word), object);
    return true;
  }

  std::string_view rest_;
};

}  // namespace

void write_sparse_json(const Type& type, const void* object, std::string& out) {
  StructWriter(out).write(type, object, type.defaults.get());
}

void write_full_json(const Type& type, const void* object, std::string& out) {
  StructWriter(out).write(type, object, nullptr);
}

bool read_known_json(std::string_view text, const Type& type, void* object) {
  try {
    StructFiller filler(text);
    return filler.read(type, object) && filler.is_at_end();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace muster
