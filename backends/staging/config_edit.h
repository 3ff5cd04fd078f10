// Changes to the text of a file of settings. Each leaves what the rest of the file means as it was.
#pragma once

#include "backends/staging/config_tree.h"
#include "common/doc/value.h"

namespace muster {

// A node on one line, with its tags, for a copy that will stand at the offset `place`.
std::string written_copy(const ConfigNode& node, std::size_t place);

// `parent` is null for a whole document.
void replace_node(std::string& text, const ConfigNode& node, const ConfigNode* parent,
                  const std::string& written);
void add_entry(std::string& text, const ConfigNode& map, const std::string& key,
               const std::string& written);

}  // namespace muster
