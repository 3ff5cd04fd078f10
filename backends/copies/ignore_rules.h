#pragma once

#include "common/files.h"
#include "common/text.h"

namespace muster {

// What .gitignore files say, read without git, since a folder need not be a repository.
class IgnoreRules {
 public:
  // Those that reach `folder` from above it, within its repository.
  static IgnoreRules above(const fs::path& folder);

  // `text` is that of a .gitignore in `folder`. Later rules overrule earlier ones.
  void add(const fs::path& folder, std::string_view text);
  [[nodiscard]] bool ignores(const fs::path& path, bool is_folder) const;

 private:
  struct Rule {
    Words folder;  // that it starts at
    Words parts;
    bool only_folders = false;
    bool keeps = false;
  };

  std::vector<Rule> rules_;
};

}  // namespace muster
