#include "backends/staging/config_text.h"

#include <algorithm>
#include <set>

#include "backends/staging/config_edit.h"
#include "common/doc/yaml.h"

namespace muster {
namespace {

using Kind = ConfigNode::Kind;
using Style = ConfigNode::Style;

bool is_for_json(const std::string& source, bool parses_as_json) {
  const bool is_yaml = source.ends_with(".yaml") || source.ends_with(".yml");
  return source.ends_with(".json") || (parses_as_json && !is_yaml);
}

// Aliases of aliases could grow without end as they are written out.
constexpr std::size_t kMostGrowth = 4 << 20;
constexpr int kMostPasses = 500;

struct Entry {
  const ConfigNode* key;
  const ConfigNode* value;
  bool is_merged = false;
};

bool merges(const ConfigNode& key) {
  return key.tag == "!!merge" || (key.style == Style::Plain && key.tag.empty() && key.text == "<<");
}

// As PyYAML orders them: of two with one key, the later counts.
std::vector<Entry> entries_of(const ConfigNode& map, std::set<const ConfigNode*> within = {}) {
  std::vector<Entry> merged, own;
  if (map.kind != Kind::Map || !within.insert(&map).second) return {};
  for (std::size_t i = 0; i < map.children.size(); i += 2) {
    const ConfigNode &key = map.children[i]->resolved(), *value = map.children[i + 1];
    if (!merges(key)) {
      if (key.kind == Kind::Scalar) own.push_back({&key, value});
      continue;
    }
    const ConfigNode& given = value->resolved();
    for (const ConfigNode* source :
         given.kind == Kind::List ? std::vector(given.children.rbegin(), given.children.rend())
                                  : std::vector{&given}) {
      for (const Entry& entry : entries_of(source->resolved(), within))
        merged.push_back({entry.key, entry.value, true});
    }
  }
  merged.insert(merged.end(), own.begin(), own.end());
  return merged;
}

// The child that `rest` starts with, whose name is then taken off it. A key may hold dots.
std::optional<Entry> step_into(const ConfigNode& node, std::string_view& rest) {
  const std::vector<Entry> entries = entries_of(node);
  std::vector<std::size_t> lengths{rest.size()};
  for (std::size_t at = rest.find('.'); at < rest.size(); at = rest.find('.', at + 1))
    lengths.push_back(at);
  for (const std::size_t length : lengths) {
    const std::string_view name = rest.substr(0, length);
    std::optional<Entry> found;
    for (const Entry& entry : entries) {
      if (entry.key->text == name) found = entry;
    }
    const auto index = parse_integer(name).value_or(-1);
    if (node.kind == Kind::List && index >= 0 && index < std::ssize(node.children))
      found = {nullptr, node.children[index]};
    if (!found) continue;
    rest.remove_prefix(std::min(length + 1, rest.size()));
    return found;
  }
  return std::nullopt;
}

bool is_null(const ConfigNode& node) {
  return node.kind == Kind::Scalar && node.style == Style::Plain && node.tag.empty() &&
         contains(Strings{"", "~", "null", "Null", "NULL"}, node.text);
}

// Sets one key. Where the way to it is shared with other keys, a pass gives one side a copy, and
// the text is read again.
class Setting {
 public:
  // `added` are the names that earlier settings have added to the file.
  Setting(std::string& text, const std::string& source, const std::string& key, const Value& value,
          Strings& added)
      : text_(text), source_(source), key_(key), value_(value), added_(added) {}

  void run() {
    tree_ = parse_config_tree(text_, source_);
    if (tree_.documents.empty()) {
      text_ += text_.empty() || text_.ends_with('\n') ? "{}\n" : "\n{}\n";
      tree_ = parse_config_tree(text_, source_);
    }
    const std::size_t largest = text_.size() + kMostGrowth;
    for (const std::size_t document : documents_to_change()) {
      for (int passes = 0; !pass(*tree_.documents[document]); ++passes) {
        if (passes > kMostPasses || text_.size() > largest)
          throw Error(ErrorKind::Usage,
                      "its aliases are too many, or inside their own anchor, to be written out",
                      "write that part of the file out");
        tree_ = parse_config_tree(text_, source_);
      }
      tree_ = parse_config_tree(text_, source_);
    }
  }

 private:
  // All that have the key, or else the first that has most of the way to it.
  [[nodiscard]] std::vector<std::size_t> documents_to_change() const {
    std::vector<std::size_t> chosen;
    std::size_t least = SIZE_MAX;
    for (std::size_t i = 0; i < tree_.documents.size(); ++i) {
      std::string_view rest = key_;
      for (const ConfigNode* node = tree_.documents[i]; !rest.empty();) {
        const auto entry = step_into(node->resolved(), rest);
        if (!entry) break;
        node = entry->value;
      }
      const std::size_t left =
          rest.size() + (tree_.documents[i]->kind == Kind::Map || rest.empty() ? 0 : 1);
      if (left < least) chosen.clear();
      if (left < least || left == 0) chosen.push_back(i);
      least = std::min(least, left);
    }
    return chosen;
  }

  [[nodiscard]] bool is_json() const { return is_for_json(source_, tree_.is_json); }

  // The value, inside a map for each name in `path`.
  [[nodiscard]] std::string written_below(std::string_view path) const {
    Value value = value_;
    for (Strings names = split(path, '.'); !names.empty(); names.pop_back()) {
      value = Value::map({{names.back(), value}});
      added_.push_back(names.back());
    }
    return written_value(value, is_json());
  }

  // Returns whether the key is set.
  bool pass(const ConfigNode& root) {
    const ConfigNode *node = &root, *parent = nullptr;
    for (std::string_view rest = key_;;) {
      const bool is_replaced = rest.empty() || is_null(node->resolved());
      if (write_out_aliases(*node, is_replaced)) return false;
      if (is_replaced) {
        replace_node(text_, *node, parent, written_below(rest));
        return true;
      }
      if (node->kind == Kind::Alias) {
        replace_node(text_, *node, parent, written_copy(*node->target, node->begin));
        return false;
      }
      const auto entry = step_into(*node, rest);
      if (!entry) {
        add_new(*node, rest);
        return true;
      }
      if (entry->is_merged) {
        add_entry(
            text_, *node, written_copy(*entry->key, 0),
            rest.empty() ? written_below("") : written_copy(entry->value->resolved(), node->begin));
        return rest.empty();
      }
      parent = std::exchange(node, entry->value);
    }
  }

  // Those that would change with `node`: its own, and if it goes, those of anything inside it.
  bool write_out_aliases(const ConfigNode& node, bool is_replaced) {
    bool has_changed = false;
    for (std::size_t index = tree_.nodes.size(); index-- > 0;) {
      const ConfigNode* alias = &tree_.nodes[index];
      if (alias->target == nullptr) continue;
      if (is_replaced ? !node.holds(*alias->target) || node.holds(*alias) : alias->target != &node)
        continue;
      replace_node(text_, *alias, nullptr, written_copy(*alias->target, alias->begin));
      has_changed = true;
    }
    return has_changed;
  }

  void add_new(const ConfigNode& map, std::string_view rest) {
    const std::string name(rest.substr(0, rest.find('.')));
    if (map.kind != Kind::Map) {
      throw Error(ErrorKind::Usage,
                  formatted("{} has no `{}`",
                            map.kind == Kind::List ? "a list" : Value(map.text).describe(),
                            printable(name)),
                  "set the whole value instead");
    }
    Strings siblings;
    bool has_number_keys = false;
    for (const Entry& entry : entries_of(map)) {
      if (!contains(added_, entry.key->text)) siblings.push_back(entry.key->text);
      has_number_keys |= entry.key->style == Style::Plain && parse_integer(entry.key->text);
    }
    if (const auto meant = closest(name, siblings); meant && name.size() > 3) {
      throw Error(ErrorKind::Usage,
                  formatted("there is no `{}` there; did you mean `{}`?", printable(name), *meant),
                  "correct it, or add the new setting to the file");
    }
    added_.push_back(name);
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    const auto number = has_number_keys ? parse_integer(name) : std::nullopt;
    add_entry(text_, map,
              number      ? std::to_string(*number)
              : is_json() ? write_flow_yaml(name)
                          : std::string(trim(write_yaml(name))),
              written_below(rest));
  }

  std::string& text_;
  const std::string& source_;
  const std::string& key_;
  const Value& value_;
  Strings& added_;
  ConfigTree tree_;
};

}  // namespace

std::string with_settings(const std::string& bytes, const std::string& source,
                          const std::map<std::string, Value>& set) {
  if (set.empty()) return bytes;
  std::string text = plain_text(bytes, SourcePosition::named(source));
  Strings added;
  for (const auto& [key, value] : set) {
    try {
      Setting(text, source, key, value, added).run();
    } catch (const InvalidDocument&) {
      throw;
    } catch (const Error& error) {
      throw InvalidDocument({{"spec.configFile.set." + key,
                              formatted("in {}, {}", source, error.what()), error.fix()}});
    }
  }
  return contains(bytes, "\r\n") ? replace_all(text, "\n", "\r\n") : text;
}

bool is_json_config(const std::string& bytes, const std::string& source) {
  const std::string text = plain_text(bytes, SourcePosition::named(source));
  return is_for_json(source, parse_json_tree(text).has_value());
}

}  // namespace muster
