#include "jobspec/substitution.h"

#include <deque>

#include "common/json.h"

namespace muster {
namespace {

constexpr std::size_t kLongestReference = 300;

// The NAME, if `text` starts with ${NAME}.
std::optional<std::string> reference_at(std::string_view text) {
  if (!text.starts_with("${")) return std::nullopt;
  const auto end = text.substr(0, kLongestReference).find('}');
  if (end == std::string_view::npos) return std::nullopt;
  return std::string(text.substr(2, end - 2));
}

// Follows a script's quoting just far enough to tell where a variable would not expand. Were it
// to misjudge, a reference would come out wrong, and still no value would be run.
class ShellRewriter {
 public:
  ShellRewriter(std::string_view script, const Substitutions& values)
      : rest_(script), values_(values) {}

  ShellScript run() {
    while (!rest_.empty()) {
      if (!replace_reference()) scan();
    }
    return std::move(result_);
  }

 private:
  enum class Within { Code, Parentheses, Single, Ansi, Double, Comment, Document };
  struct Document {
    std::string delimiter;
    bool quoted = false;
  };

  [[nodiscard]] Within within() const { return nesting_.back(); }

  void copy(std::size_t count) {
    result_.text += rest_.substr(0, count);
    rest_.remove_prefix(std::min(count, rest_.size()));
  }

  void enter(Within what, std::size_t count) {
    nesting_.push_back(what);
    copy(count);
  }

  void leave() {
    nesting_.pop_back();
    copy(1);
  }

  bool replace_reference() {
    const auto name = reference_at(rest_);
    const auto found = name ? values_.find(*name) : values_.end();
    if (found == values_.end()) return false;
    rest_.remove_prefix(name->size() + 3);
    const auto variable = formatted("MUSTER_VALUE_{}", std::distance(values_.begin(), found));
    result_.variables[variable] = found->second;
    // This form is one word whether or not it stands in double quotes.
    const std::string word = "${" + variable + "+\"$" + variable + "\"}";
    if (within() == Within::Document && documents_.front().quoted) {
      result_.unreachable.push_back(*name);
    }
    result_.text += within() == Within::Single     ? "'" + word + "'"
                    : within() == Within::Ansi     ? "'" + word + "$'"
                    : within() == Within::Document ? "${" + variable + "}"
                                                   : word;
    return true;
  }

  void scan() {
    const char c = rest_[0];
    const bool escapes =
        within() != Within::Single && within() != Within::Comment && within() != Within::Document;
    if (escapes && c == '\\') return copy(2);
    switch (within()) {
      case Within::Single:
      case Within::Ansi: return c == '\'' ? leave() : copy(1);
      case Within::Double:
        if (rest_.starts_with("$(")) return enter(Within::Parentheses, 2);
        return c == '"' ? leave() : copy(1);
      case Within::Comment: return c == '\n' ? nesting_.pop_back() : copy(1);
      case Within::Document: return scan_document();
      case Within::Code:
      case Within::Parentheses: return scan_code();
    }
  }

  void scan_code() {
    const char c = rest_[0];
    const bool starts_word =
        result_.text.empty() || contains(" \t\n;&|(", {&result_.text.back(), 1});
    if (rest_.starts_with("$'")) return enter(Within::Ansi, 2);
    if (c == '\'') return enter(Within::Single, 1);
    if (c == '"') return enter(Within::Double, 1);
    if (c == '(') return enter(Within::Parentheses, 1);
    if (c == ')' && within() == Within::Parentheses) return leave();
    if (c == '#' && starts_word) return enter(Within::Comment, 1);
    if (rest_.starts_with("<<<")) return copy(3);
    if (rest_.starts_with("<<")) return note_document();
    if (c == '\n' && !documents_.empty()) return enter(Within::Document, 0);
    copy(1);
  }

  void note_document() {
    copy(std::min(rest_.find_first_not_of("- \t", 2), rest_.size()));
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\n;&|<>)"));
    std::string delimiter(word);
    const bool quoted =
        std::erase_if(delimiter, [](char c) { return c == '\'' || c == '"' || c == '\\'; }) > 0;
    // Anything else is a shift, as in $((1 << 20)).
    if (quoted || is_variable_name(delimiter)) {
      documents_.push_back({delimiter, quoted});
      copy(word.size());
    }
  }

  void scan_document() {
    const auto line_end = std::min(rest_.find('\n', 1), rest_.size());
    if (rest_[0] != '\n' || trim(rest_.substr(0, line_end)) != documents_.front().delimiter) {
      return copy(1);
    }
    documents_.pop_front();
    nesting_.pop_back();
    copy(line_end);
  }

  std::string_view rest_;
  const Substitutions& values_;
  ShellScript result_;
  std::vector<Within> nesting_{Within::Code};
  std::deque<Document> documents_;
};

}  // namespace

Substitutions job_substitutions(const JobSpec& spec, const std::string& id,
                                const std::string& checkpoint_dir) {
  Substitutions values{{"job.id", id},
                       {"job.checkpointDir", checkpoint_dir},
                       {"job.nodes", std::to_string(spec.nodes)},
                       {"job.ranksPerNode", std::to_string(spec.ranks_per_node)}};
  for (const auto& [name, value] : spec.params) {
    values["params." + name] = value.is(Value::Kind::Text) ? value.text : write_json(value);
  }
  return values;
}

Substitutions with_rank(Substitutions values, int global, int local) {
  values["rank.global"] = std::to_string(global);
  values["rank.local"] = std::to_string(local);
  return values;
}

Substitutions sample_substitutions(const JobSpec& spec) {
  return with_rank(job_substitutions(spec, "job", "/checkpoints"), 0, 0);
}

Words references_in(std::string_view text) {
  Words names;
  for (auto at = text.find("${"); at != std::string_view::npos; at = text.find("${", at + 1)) {
    if (auto name = reference_at(text.substr(at))) names.push_back(std::move(*name));
  }
  return names;
}

std::string substitute(std::string_view text, const Substitutions& values) {
  std::string result;
  while (!text.empty()) {
    const auto name = reference_at(text);
    const auto found = name ? values.find(*name) : values.end();
    result += found != values.end() ? std::string_view(found->second) : text.substr(0, 1);
    text.remove_prefix(found != values.end() ? name->size() + 3 : 1);
  }
  return result;
}

ShellScript substitute_in_shell(std::string_view script, const Substitutions& values) {
  return ShellRewriter(script, values).run();
}

}  // namespace muster
