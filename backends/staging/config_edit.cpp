#include "backends/staging/config_edit.h"

#include <algorithm>

#include "common/doc/yaml.h"
#include "common/error.h"
#include "common/text/text.h"

namespace muster {
namespace {

using Kind = ConfigNode::Kind;
using Style = ConfigNode::Style;

constexpr int kDeepestCopy = 200;

// Whatever else may stand bare in a block is text to every reader, and so can be quoted.
bool can_be_bare_in_brackets(const std::string& text) {
  return text != "-" && !text.starts_with(':') && !text.ends_with(':') &&
         text.find_first_of(",[]{}?\n") == std::string::npos && !contains(text, "\u2028") &&
         !contains(text, "\u2029");
}

std::string copy_of(const ConfigNode& node, std::size_t place, int depth) {
  if (depth > kDeepestCopy) {
    throw Error(ErrorKind::Usage,
                "it is reached through an alias that stands inside its own anchor",
                "write that part of the file out");
  }
  if (node.kind == Kind::Alias)
    return node.target->begin < place ? "*" + node.text + " "
                                      : copy_of(*node.target, place, depth + 1);
  const std::string tag = node.tag.empty() ? "" : node.tag + " ";
  if (node.kind == Kind::Scalar) {
    if (node.style == Style::Plain && node.text.empty()) return tag.empty() ? "null" : tag + "\"\"";
    const bool is_bare = node.style == Style::Plain && can_be_bare_in_brackets(node.text);
    return tag + (is_bare ? node.text : write_flow_yaml(node.text));
  }
  Strings entries;
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    const std::string child = copy_of(*node.children[i], place, depth + 1);
    if (node.kind == Kind::List || i % 2 == 0) {
      entries.push_back(child);
    } else {
      entries.back() += ": " + child;
    }
  }
  return node.kind == Kind::List ? tag + "[" + join(entries, ", ") + "]"
                                 : tag + "{" + join(entries, ", ") + "}";
}

bool ends_in_a_block_scalar(const ConfigNode& node) {
  if (node.kind == Kind::Scalar) return node.style == Style::Block;
  return node.style == Style::Block && ends_in_a_block_scalar(*node.children.back());
}

std::size_t line_end(const std::string& text, std::size_t at) {
  return std::min(text.find('\n', at), text.size());
}

void add_flow_entry(std::string& text, const ConfigNode& map, const std::string& entry) {
  if (text[map.first_key - 1] != '{') {  // as in [a: 1]
    text.insert(map.end, ", " + entry + "}");
    text.insert(map.begin, "{");
  } else if (map.children.empty()) {
    text.insert(map.first_key, entry);
  } else {
    const std::size_t last = map.children[map.children.size() - 2]->begin;
    const std::size_t before = text.find_last_not_of(" \t", last - 1);
    const std::string gap = text[before] == '\n' ? text.substr(before, last - before) : " ";
    const ConfigNode& value = *map.children.back();
    // A comma directly after a colon or a tag would be taken for part of it.
    const bool is_open =
        value.kind == Kind::Scalar && value.style == Style::Plain && value.text.empty();
    text.insert(value.end, (is_open ? " ," : ",") + gap + entry);
  }
}

}  // namespace

std::string written_copy(const ConfigNode& node, std::size_t place) {
  return copy_of(node, place, 0);
}

void replace_node(std::string& text, const ConfigNode& node, const ConfigNode* parent,
                  const std::string& written) {
  const bool is_absent = node.begin == node.end;
  if (parent == nullptr && is_absent) {
    text.insert(node.begin, "\n" + written + "\n");
  } else if (parent != nullptr && parent->kind == Kind::Map && is_absent && !node.after_colon) {
    const bool is_flow = parent->style == Style::Flow;
    text.insert(is_flow ? node.end : line_end(text, node.end),
                (is_flow ? " " : "\n" + std::string(parent->column, ' ')) + ": " + written);
  } else {
    // A list may be indented no further than its key, and a scalar may not.
    const bool starts_below = node.style == Style::Block && node.kind != Kind::Scalar;
    const std::size_t begin = starts_below ? node.after_colon.value_or(node.begin) : node.begin;
    const bool needs_space = begin > 0 && (text[begin - 1] == ':' || text[begin - 1] == '-');
    text.replace(begin, node.end - begin,
                 (needs_space ? " " : "") + written + (text[node.end] == '#' ? " " : ""));
  }
}

void add_entry(std::string& text, const ConfigNode& map, const std::string& key,
               const std::string& written) {
  const std::string entry = key + ": " + written;
  const std::string new_line = "\n" + std::string(map.column, ' ');
  if (map.style == Style::Flow) {
    add_flow_entry(text, map, entry);
  } else if (ends_in_a_block_scalar(map)) {
    text.insert(map.first_key, entry + new_line);  // The line breaks after it are part of it.
  } else {
    text.insert(line_end(text, map.end), new_line + entry);
  }
}

}  // namespace muster
