#include "backends/staging/config_tree.h"

#include <yaml.h>

#include <algorithm>
#include <map>
#include <memory>

#include "common/doc/json.h"
#include "common/doc/problem.h"
#include "common/text/text.h"

namespace muster {
namespace {

using Kind = ConfigNode::Kind;
using Style = ConfigNode::Style;

std::string text_of(const yaml_char_t* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

class YamlTreeBuilder {
 public:
  YamlTreeBuilder(const std::string& text, const std::string& source)
      : text_(text), source_(source) {
    // libyaml counts characters.
    for (std::size_t at = 0; at < text.size(); ++at) {
      if ((text[at] & 0xC0) != 0x80) offsets_.push_back(at);
    }
  }

  ConfigTree run() {
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> owner(&parser,
                                                                         yaml_parser_delete);
    yaml_parser_set_input_string(&parser, reinterpret_cast<const yaml_char_t*>(text_.data()),
                                 text_.size());
    for (;;) {
      yaml_event_t event;
      if (yaml_parser_parse(&parser, &event) == 0)
        fail(parser.problem_mark, parser.problem != nullptr ? parser.problem : "it is too large");
      const std::unique_ptr<yaml_event_t, void (*)(yaml_event_t*)> held(&event, yaml_event_delete);
      if (event.type == YAML_STREAM_END_EVENT) return std::move(tree_);
      take(event);
    }
  }

 private:
  [[noreturn]] void fail(const yaml_mark_t& mark, const std::string& what) const {
    throw InvalidDocument({{"",
                            "not valid YAML or JSON: " + what,
                            "correct the file",
                            {SourcePosition::named(source_).source, static_cast<int>(mark.line) + 1,
                             static_cast<int>(mark.column) + 1}}});
  }

  [[nodiscard]] std::size_t offset(const yaml_mark_t& mark) const {
    return mark.index < offsets_.size() ? offsets_[mark.index] : text_.size();
  }

  // Past white space and comments.
  [[nodiscard]] std::size_t next_token(std::size_t at) const {
    for (;;) {
      at = std::min(text_.find_first_not_of(" \t\n", at), text_.size());
      if (text_[at] != '#') return at;
      at = text_.find('\n', at);
    }
  }

  [[nodiscard]] std::size_t word_end(std::size_t at, std::size_t limit) const {
    return std::min(text_.find_first_of(" \t\n", at), limit);
  }

  void take(const yaml_event_t& event) {
    const auto& data = event.data;
    switch (event.type) {
      case YAML_SCALAR_EVENT: return add_scalar(event);
      case YAML_ALIAS_EVENT: return add_alias(event);
      case YAML_SEQUENCE_START_EVENT:
        return open(start(Kind::List, event, data.sequence_start.anchor, data.sequence_start.tag),
                    data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE, event);
      case YAML_MAPPING_START_EVENT:
        return open(start(Kind::Map, event, data.mapping_start.anchor, data.mapping_start.tag),
                    data.mapping_start.style == YAML_FLOW_MAPPING_STYLE, event);
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT: return close(event);
      default: return;
    }
  }

  ConfigNode& start(Kind kind, const yaml_event_t& event, const yaml_char_t* anchor,
                    const yaml_char_t* tag) {
    ConfigNode& node = tree_.nodes.emplace_back(
        ConfigNode{.kind = kind, .begin = offset(event.start_mark), .end = offset(event.end_mark)});
    if (anchor != nullptr) anchors_[text_of(anchor)] = &node;
    if (tag == nullptr) return node;
    const std::size_t at =
        text_[node.begin] == '&' ? next_token(word_end(node.begin, node.end)) : node.begin;
    node.tag = text_.substr(at, word_end(at, node.end) - at);
    return node;
  }

  void add_scalar(const yaml_event_t& event) {
    const auto& scalar = event.data.scalar;
    ConfigNode& node = start(Kind::Scalar, event, scalar.anchor, scalar.tag);
    node.text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    if (scalar.style == YAML_LITERAL_SCALAR_STYLE || scalar.style == YAML_FOLDED_SCALAR_STYLE) {
      node.style = Style::Block;
      node.end = text_.find_last_not_of(" \n", node.end - 1) + 1;
    } else if (scalar.style != YAML_PLAIN_SCALAR_STYLE) {
      node.style = Style::Quoted;
    }
    attach(node);
  }

  void add_alias(const yaml_event_t& event) {
    ConfigNode& node = start(Kind::Alias, event, nullptr, nullptr);
    node.text = text_of(event.data.alias.anchor);
    const auto found = anchors_.find(node.text);
    if (found == anchors_.end()) fail(event.start_mark, "this alias has no anchor");
    node.target = found->second;
    attach(node);
  }

  void open(ConfigNode& node, bool is_flow, const yaml_event_t& event) {
    if (open_.size() >= 2 * kMaxDepth) fail(event.start_mark, "it is nested too deeply");
    node.style = is_flow ? Style::Flow : Style::Block;
    node.first_key = offset(event.end_mark);
    node.column = event.end_mark.column;
    attach(node);
    open_.push_back(&node);
  }

  // Only a bracket is where libyaml says that a collection ends.
  void close(const yaml_event_t& event) {
    ConfigNode& node = *open_.back();
    open_.pop_back();
    const bool has_brackets = node.style == Style::Flow &&
                              text_[node.first_key - 1] == (node.kind == Kind::Map ? '{' : '[');
    node.end = has_brackets ? offset(event.end_mark) : node.children.back()->end;
  }

  void attach(ConfigNode& node) {
    if (open_.empty()) return tree_.documents.push_back(&node);
    ConfigNode& parent = *open_.back();
    if (parent.kind == Kind::Map && parent.children.size() % 2 == 1) {
      const std::size_t key_end = parent.children.back()->end, colon = next_token(key_end);
      if (text_[colon] == ':') node.after_colon = colon + 1;
      // A value that is not written at all is reported at whatever comes next.
      if (node.kind == Kind::Scalar && node.begin == node.end)
        node.begin = node.end = node.after_colon.value_or(key_end);
    }
    parent.children.push_back(&node);
  }

  const std::string& text_;
  const std::string& source_;
  std::vector<std::size_t> offsets_;
  ConfigTree tree_;
  std::vector<ConfigNode*> open_;
  std::map<std::string, const ConfigNode*> anchors_;
};

}  // namespace

ConfigTree parse_config_tree(const std::string& text, const std::string& source) {
  if (auto json = parse_json_tree(text)) return std::move(*json);
  return YamlTreeBuilder(text, source).run();
}

}  // namespace muster
