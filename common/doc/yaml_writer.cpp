#include <algorithm>

#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "common/text/text.h"

namespace muster {
namespace {

// JSON leaves these as they are. YAML 1.1 readers refuse them, or take them for line breaks.
std::string escape_for_yaml(std::string json) {
  json = replace_all(json, "\x7f", "\\u007f");
  for (int code = 0x80; code < 0xA0 && contains(json, "\xC2"); ++code) {
    json = replace_all(json, std::string{'\xC2', static_cast<char>(code)},
                       formatted("\\u{:04x}", code));
  }
  return replace_all(replace_all(json, "\u2028", "\\u2028"), "\u2029", "\\u2029");
}

// Bare only where no YAML reader of any version could take it for something else. yaml-cpp's
// emitter leaves `on` and `123` bare.
std::string scalar(const Value& value) {
  static const Strings kKeywords{"true", "false", "yes", "no", "on", "off", "y", "n", "null"};
  const std::string& text = value.text;
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == '/';
  };
  const bool bare = value.is(Value::Kind::Text) && !text.empty() &&
                    (std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '/') &&
                    std::all_of(text.begin(), text.end(), is_safe) &&
                    !contains(kKeywords, lowercase(text));
  return bare ? text : write_flow_yaml(value);
}

// The first line continues the one that is already begun.
void write_block(const Value& value, std::size_t indent, std::string& out) {
  if (value.items.empty() && value.members.empty()) out.append(scalar(value)).append("\n");
  for (const auto& item : value.items) {
    out.append(&item == value.items.data() ? 0 : indent, ' ').append("- ");
    write_block(item, indent + 2, out);
  }
  for (const auto& member : value.members) {
    out.append(&member == value.members.data() ? 0 : indent, ' ').append(scalar(member.key));
    const bool nested = !member.value.items.empty() || !member.value.members.empty();
    out.append(nested ? ":\n" : ": ").append(nested ? indent + 2 : 0, ' ');
    write_block(member.value, indent + 2, out);
  }
}

}  // namespace

std::string write_flow_yaml(const Value& value) { return escape_for_yaml(write_json(value)); }

std::string write_yaml(const Value& value) {
  std::string out;
  write_block(value, 0, out);
  return out;
}

}  // namespace muster
