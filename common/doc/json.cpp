#include "common/doc/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/text/text.h"

namespace muster {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kUsualMembers = 6;

class JsonTreeBuilder : public Json::json_sax_t {
 public:
  Value take() { return std::move(root_); }

  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(flag); }
  // Only those with a minus sign come here.
  bool number_integer(std::int64_t number) override {
    return number == 0 ? add_number("-0") : add(number);
  }
  bool number_unsigned(std::uint64_t number) override { return add_number(std::to_string(number)); }
  bool number_float(double /*number*/, const std::string& spelling) override {
    return add_number(spelling);
  }
  bool string(std::string& text) override { return add(text); }
  bool binary(Json::binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Value::map()); }
  bool start_array(std::size_t /*size*/) override { return open(Value::list()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    auto& members = open_.back().members;
    if (members.empty()) members.reserve(kUsualMembers);
    members.emplace_back().key = name;  // Copied, so that the parser keeps its buffer.
    return true;
  }
  bool parse_error(std::size_t offset, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    throw Error(ErrorKind::Usage, formatted("not valid JSON at byte {}", offset));
  }

 private:
  bool add(Value&& value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (open_.back().is(Value::Kind::List)) {
      open_.back().items.push_back(std::move(value));
    } else {
      open_.back().members.back().value = std::move(value);
    }
    return true;
  }

  bool add_number(std::string spelling) {
    Value number(std::move(spelling));
    number.kind = Value::Kind::Number;
    return add(std::move(number));
  }

  bool open(Value container) {
    // Twice the limit for job files, which other documents wrap.
    if (open_.size() >= 2 * kMaxDepth)
      throw Error(ErrorKind::Usage, "the JSON is nested too deeply");
    open_.push_back(std::move(container));
    return true;
  }

  bool close() {
    Value done = std::move(open_.back());
    open_.pop_back();
    return add(std::move(done));
  }

  Value root_;
  std::vector<Value> open_;
};

// YAML allows +1, .5 and 1., and JSON does not.
std::string json_number(std::string text) {
  if (text.starts_with('+')) text.erase(0, 1);
  const auto dot = text.find('.');
  if (dot == std::string::npos) return text;
  if (std::isdigit(static_cast<unsigned char>(text[dot + 1])) == 0) text.insert(dot + 1, "0");
  if (dot == 0 || text[dot - 1] == '-') text.insert(dot, "0");
  return text;
}

void write_string(const std::string& text, std::string& out) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::all_of(text.begin(), text.end(), is_plain)) {
    out.append(1, '"').append(text).push_back('"');
  } else {
    out += Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
}

// A negative depth writes one line.
void write(const Value& value, int depth, std::string& out) {
  using enum Value::Kind;
  const int inner = depth < 0 ? depth : depth + 1;
  const auto break_line = [&](int level) {
    if (level >= 0) out.append("\n").append(2 * level, ' ');
  };
  switch (value.kind) {
    case Null: out += "null"; return;
    case Bool: out += lowercase(value.text); return;
    case Number: out += json_number(value.text); return;
    case Text: write_string(value.text, out); return;
    case List:
      out += '[';
      for (const auto& item : value.items) {
        if (&item != value.items.data()) out += ',';
        break_line(inner);
        write(item, inner, out);
      }
      if (!value.items.empty()) break_line(depth);
      out += ']';
      return;
    case Map:
      out += '{';
      for (const auto& member : value.members) {
        if (&member != value.members.data()) out += ',';
        break_line(inner);
        write_string(member.key, out);
        out += depth < 0 ? ":" : ": ";
        write(member.value, inner, out);
      }
      if (!value.members.empty()) break_line(depth);
      out += '}';
      return;
  }
}

}  // namespace

Value parse_json(std::string_view text) {
  JsonTreeBuilder builder;
  Json::sax_parse(text, &builder);
  return builder.take();
}

std::string write_json(const Value& value, Layout layout) {
  std::string out;
  write(value, layout == Layout::Compact ? -1 : 0, out);
  return layout == Layout::Compact ? out : out + "\n";
}

}  // namespace muster
