#include "cli/output/item_writer.h"

#include <utility>

#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "common/text/text.h"

namespace muster {

std::string ItemWriter::add(const Value& item) {
  const bool is_first = !std::exchange(has_items_, true);
  std::string text = is_yaml_ ? write_yaml(item) : write_json(item, Layout::Indented);
  text.pop_back();  // its line end
  text = replace_all(text, "\n", "\n    ");
  if (is_yaml_) return (is_first ? "items:\n  - " : "  - ") + text + "\n";
  return (is_first ? "{\n  \"items\": [\n    " : ",\n    ") + text;
}

std::string ItemWriter::end() const {
  if (is_yaml_) return has_items_ ? "" : "items: []\n";
  return has_items_ ? "\n  ]\n}\n" : "{\n  \"items\": []\n}\n";
}

}  // namespace muster
