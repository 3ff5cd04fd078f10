// A file of settings as it is written: where each node starts and ends, and nothing resolved. A job
// file's tree has neither the ends, nor the tags, the aliases and the keys that are there twice.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

namespace muster {

struct ConfigNode {
  enum class Kind { Scalar, List, Map, Alias };
  enum class Style { Plain, Quoted, Block, Flow };

  Kind kind = Kind::Scalar;
  Style style = Style::Plain;
  // Offsets in the text. `begin` is before any tag and anchor, and `end` before any white space.
  std::size_t begin = 0, end = 0;
  std::string text = {};                         // a scalar's value, or an alias's name
  std::string tag = {};                          // as it is written
  const ConfigNode* target = nullptr;            // of an alias
  std::vector<const ConfigNode*> children = {};  // a map's keys and values take turns
  std::size_t column = 0;                        // of a block map's keys
  std::size_t first_key = 0;                     // where a map's entries start
  std::optional<std::size_t> after_colon = {};   // of a map's value, unless its key stands alone

  [[nodiscard]] const ConfigNode& resolved() const { return target != nullptr ? *target : *this; }
  [[nodiscard]] bool holds(const ConfigNode& other) const {
    return begin <= other.begin && other.end <= end;
  }
};

struct ConfigTree {
  std::deque<ConfigNode> nodes;
  std::vector<const ConfigNode*> documents;
  bool is_json = false;
};

// As Python's json reads it, NaN included. Nothing if it is not JSON.
std::optional<ConfigTree> parse_json_tree(const std::string& text);
// That, or else as libyaml reads it, which is PyYAML's own parser. Throws InvalidDocument.
ConfigTree parse_config_tree(const std::string& text, const std::string& source);

}  // namespace muster
