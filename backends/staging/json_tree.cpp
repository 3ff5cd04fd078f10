#include <algorithm>

#include "backends/staging/config_tree.h"
#include "common/doc/json.h"
#include "common/error.h"
#include "common/text/text.h"

namespace muster {
namespace {

using Kind = ConfigNode::Kind;
using Style = ConfigNode::Style;

// It only finds where values start and end, which nlohmann/json does not tell.
class JsonTreeBuilder {
 public:
  explicit JsonTreeBuilder(const std::string& text) : text_(text) {}

  std::optional<ConfigTree> run() {
    const ConfigNode* root = value(0);
    skip_space();
    if (root == nullptr || at_ != text_.size()) return std::nullopt;
    tree_.documents = {root};
    tree_.is_json = true;
    return std::move(tree_);
  }

 private:
  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\n", at_), text_.size()); }

  bool take(char wanted) {
    skip_space();
    if (text_[at_] != wanted) return false;
    ++at_;
    return true;
  }

  ConfigNode* value(std::size_t depth) {
    skip_space();
    ConfigNode& node = tree_.nodes.emplace_back(ConfigNode{.begin = at_});
    const bool is_whole = take('{')   ? entries(node, Kind::Map, depth)
                          : take('[') ? entries(node, Kind::List, depth)
                          : take('"') ? string(node)
                                      : word(node);
    node.end = at_;
    return is_whole ? &node : nullptr;
  }

  bool entries(ConfigNode& node, Kind kind, std::size_t depth) {
    const char closer = kind == Kind::Map ? '}' : ']';
    node.kind = kind;
    node.style = Style::Flow;
    node.first_key = at_;
    if (take(closer)) return true;
    do {
      ConfigNode* child = depth < 2 * kMaxDepth ? value(depth + 1) : nullptr;
      if (child != nullptr && kind == Kind::Map) {
        if (child->style != Style::Quoted || !take(':')) return false;
        node.children.push_back(child);
        const std::size_t after_colon = at_;
        child = value(depth + 1);
        if (child != nullptr) child->after_colon = after_colon;
      }
      if (child == nullptr) return false;
      node.children.push_back(child);
    } while (take(','));
    return take(closer);
  }

  bool string(ConfigNode& node) {
    while (at_ < text_.size() && text_[at_] != '"') at_ += text_[at_] == '\\' ? 2 : 1;
    at_ = std::min(at_, text_.size());
    if (!take('"')) return false;
    node.style = Style::Quoted;
    const std::string written = text_.substr(node.begin, at_ - node.begin);
    try {
      node.text = parse_json(written).text;
    } catch (const Error&) {
      return contains(lowercase(written), "\\ud");  // Python takes half a surrogate pair.
    }
    return true;
  }

  bool word(ConfigNode& node) {
    at_ = std::min(text_.find_first_of(" \t\n,]}", at_), text_.size());
    node.text = text_.substr(node.begin, at_ - node.begin);
    return contains(Strings{"true", "false", "null", "NaN", "Infinity", "-Infinity"}, node.text) ||
           (!node.text.empty() &&
            node.text.find_first_not_of("+-.eE0123456789") == std::string::npos &&
            node.text.find_first_of("0123456789") != std::string::npos);
  }

  const std::string& text_;
  std::size_t at_ = 0;
  ConfigTree tree_;
};

}  // namespace

std::optional<ConfigTree> parse_json_tree(const std::string& text) {
  return JsonTreeBuilder(text).run();
}

}  // namespace muster
