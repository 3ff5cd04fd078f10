#include "common/doc/sparse_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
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

class SparseWriter {
 public:
  explicit SparseWriter(std::string& out) : out_(out) {}

  // `usual` is what the reader starts from. Returns whether it would then differ from `object`.
  bool write(const Type& type, const void* object, const void* usual) {
    if (type.shape == Type::Shape::Leaf) return write_leaf(type, object);
    if (type.shape == Type::Shape::Record) return write_record(type, object, usual);
    const bool is_map = type.shape == Type::Shape::Map;
    const bool is_optional = type.shape == Type::Shape::Optional;
    if (!is_optional) out_ += is_map ? '{' : '[';
    const std::size_t start = out_.size();
    type.each(object, [this, &type](const std::string& key, const void* element) {
      if (type.shape == Type::Shape::Map) out_.append(write_json(key)) += ':';
      write(*type.element, element, type.element->defaults.get());
      out_ += ',';
    });
    const bool has_any = out_.size() > start;
    if (has_any) out_.pop_back();
    if (!is_optional) out_ += is_map ? '}' : ']';
    if (is_optional && !has_any) out_ += "null";
    return has_any;
  }

 private:
  bool write_leaf(const Type& type, const void* object) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    const auto* text = held_as<std::string>(type, object);
    if (text != nullptr && std::ranges::all_of(*text, is_plain)) {
      out_.append(1, '"').append(*text) += '"';
    } else if (const auto* number = held_as<int>(type, object)) {
      out_ += std::to_string(*number);
    } else {
      out_ += write_json(type.write(object));
    }
    return true;
  }

  bool write_record(const Type& type, const void* object, const void* usual) {
    out_ += '{';
    const std::size_t start = out_.size();
    for (const Field& field : type.fields) {
      const void* member = field.in(const_cast<void*>(object));
      const void* usual_member = field.in(const_cast<void*>(usual));
      if (field.type->shape == Type::Shape::Leaf && !field.is_required &&
          are_equal_leaves(*field.type, member, usual_member))
        continue;
      const std::size_t before = out_.size();
      out_.append(1, '"').append(field.name).append("\":");
      if (write(*field.type, member, usual_member) || field.is_required) {
        out_ += ',';
      } else {
        out_.resize(before);
      }
    }
    const bool has_any = out_.size() > start;
    if (has_any) out_.pop_back();
    out_ += '}';
    return has_any;
  }

  std::string& out_;
};

// nlohmann's SAX interface. Returning false leaves the text to the decoder that explains problems.
class StructFiller {
 public:
  StructFiller(const Type& type, void* object) : next_{&type, object} {}

  bool null() {
    const bool is_field = !open_.empty() && open_.back().type->shape == Type::Shape::Record;
    return is_field && !field_->is_required;
  }
  bool boolean(bool flag) {
    const Place place = take_place();
    auto* into = held_as<bool>(*place.type, place.object);
    if (into != nullptr) *into = flag;
    return into != nullptr || read_leaf(place, flag);
  }
  // Only those with a minus sign come here.
  bool number_integer(std::int64_t number) { return number != 0 && integer(number); }
  bool number_unsigned(std::uint64_t number) {
    return std::in_range<std::int64_t>(number) && integer(static_cast<std::int64_t>(number));
  }
  bool number_float(double number, const std::string& spelling) {
    const Place place = take_place();
    if (!is_in_bounds(number)) return false;
    auto* into = held_as<double>(*place.type, place.object);
    if (into != nullptr) *into = number;
    return into != nullptr || read_leaf(place, Value::plain(spelling));
  }
  bool string(const std::string& text) {
    const Place place = take_place();
    if (field_ != nullptr && field_->bounds) return false;
    auto* into = held_as<std::string>(*place.type, place.object);
    if (into != nullptr) *into = std::string(text);  // Assigning would leave room to grow.
    return into != nullptr || read_leaf(place, text);
  }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool start_object(std::size_t /*size*/) {
    const Place& place = open_.emplace_back(take_place());
    const auto required = std::ranges::count_if(place.type->fields, &Field::is_required);
    open_.back().missing = static_cast<int>(required);
    return place.type->shape == Type::Shape::Record || place.type->shape == Type::Shape::Map;
  }
  bool start_array(std::size_t /*size*/) {
    return open_.emplace_back(take_place()).type->shape == Type::Shape::List;
  }
  bool end_object() {
    const bool is_whole = open_.back().missing == 0;
    open_.pop_back();
    return is_whole;
  }
  bool end_array() { return end_object(); }

  // Fields come in the order of their declaration.
  bool key(const std::string& name) {
    Place& parent = open_.back();
    const Type& type = *parent.type;
    if (type.shape == Type::Shape::Map) {
      field_ = nullptr;
      next_ = {type.element, type.add(parent.object, name)};
      return true;
    }
    while (parent.next_field < type.fields.size()) {
      field_ = &type.fields[parent.next_field++];
      if (field_->name != name) continue;
      parent.missing -= field_->is_required ? 1 : 0;
      next_ = {field_->type, field_->in(parent.object)};
      return true;
    }
    return false;
  }

  static bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                          const nlohmann::json::exception& /*error*/) {
    return false;
  }

 private:
  struct Place {
    const Type* type = nullptr;
    void* object = nullptr;
    std::size_t next_field = 0;
    int missing = 0;  // of its required fields
  };

  // Where the value that has just begun belongs.
  Place take_place() {
    Place place = next_;
    const auto add_to = [](const Place& it) {
      return Place{it.type->element, it.type->add(it.object, {})};
    };
    if (!open_.empty() && open_.back().type->shape == Type::Shape::List) {
      field_ = nullptr;
      place = add_to(open_.back());
    }
    return place.type->shape == Type::Shape::Optional ? add_to(place) : place;
  }

  [[nodiscard]] bool is_in_bounds(double number) const {
    return field_ == nullptr || !field_->bounds ||
           (number >= field_->bounds->first && number <= field_->bounds->second);
  }

  bool integer(std::int64_t number) {
    const Place place = take_place();
    if (!is_in_bounds(static_cast<double>(number))) return false;
    if (auto* into = held_as<std::int64_t>(*place.type, place.object)) {
      *into = number;
      return true;
    }
    auto* into = std::in_range<int>(number) ? held_as<int>(*place.type, place.object) : nullptr;
    if (into != nullptr) *into = static_cast<int>(number);
    return into != nullptr || read_leaf(place, number);
  }

  static bool read_leaf(const Place& place, const Value& value) {
    if (place.type->shape != Type::Shape::Leaf) return false;
    try {
      place.type->read(value, place.object);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  Place next_;
  const Field* field_ = nullptr;  // of `next_`, if it is one
  std::vector<Place> open_;
};

}  // namespace

void write_sparse_json(const Type& type, const void* object, std::string& out) {
  SparseWriter(out).write(type, object, type.defaults.get());
}

bool read_known_json(std::string_view text, const Type& type, void* object) {
  StructFiller filler(type, object);
  return nlohmann::json::sax_parse(text, &filler);
}

}  // namespace muster
