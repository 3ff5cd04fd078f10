#include <algorithm>
#include <deque>
#include <utility>

#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

constexpr std::size_t kLongestArithmetic = 300;

// Whether `text` starts with ((arithmetic)), rather than with ((a subshell) in another).
bool starts_arithmetic(std::string_view text) {
  if (!text.starts_with("((")) return false;
  int depth = 0;
  for (std::size_t at = 1; at < std::min(text.size(), kLongestArithmetic); ++at) {
    depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    if (depth == 0) return text.substr(at).starts_with("))");
  }
  return true;
}

// Follows a script's quoting just far enough to tell where a variable would not expand. Were it
// to misjudge, a reference would come out wrong, and still no value would be run.
class ShellRewriter {
 public:
  ShellRewriter(std::string_view script, const Substitutions& values)
      : rest_(script), values_(values) {}

  ShellScript only_scan() {
    while (!rest_.empty()) {
      note_start_of_command();
      scan();
    }
    return std::move(result_);
  }

  ShellScript run() {
    while (!rest_.empty()) {
      note_start_of_command();
      if (!replace_escape() && !replace_reference()) scan();
    }
    return std::move(result_);
  }

 private:
  enum class Within {
    Code,
    Parentheses,
    Backquotes,
    Arithmetic,
    Single,
    Ansi,
    Double,
    Comment,
    Document
  };
  struct Document {
    std::string delimiter;
    bool quoted = false;
    bool indented = false;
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

  [[nodiscard]] Substitutions::const_iterator value_at(std::string_view text) const {
    const auto name = reference_at(text);
    return name ? values_.find(*name) : values_.end();
  }

  // Double quotes do not shield a value from the arithmetic around them.
  [[nodiscard]] bool is_in_arithmetic() const {
    return nesting_[nesting_.size() - (within() == Within::Double ? 2 : 1)] == Within::Arithmetic;
  }

  [[nodiscard]] bool expands() const {
    return within() == Within::Document ? !open_documents_.back().quoted
                                        : within() != Within::Single && within() != Within::Ansi &&
                                              within() != Within::Comment;
  }

  bool replace_escape() {
    if (!starts_with_escape(rest_)) return false;
    if (expands()) result_.text += within() == Within::Backquotes ? R"(\\\)" : R"(\)";
    rest_.remove_prefix(1);
    copy(2);
    return true;
  }

  bool replace_reference() {
    const auto found = value_at(rest_);
    if (found == values_.end()) return false;
    const auto& [name, value] = *found;
    rest_.remove_prefix(name.size() + 3);
    const auto variable = formatted("MUSTER_VALUE_{}", std::distance(values_.begin(), found));
    result_.variables.try_emplace(variable, value);
    // This form is one word whether or not it stands in double quotes.
    const std::string word = "${" + variable + "+\"$" + variable + "\"}";
    if (within() == Within::Document && !expands()) result_.unreachable.push_back(name);
    if (is_in_arithmetic()) result_.in_arithmetic.push_back(name);
    const bool bare = within() == Within::Document || within() == Within::Arithmetic;
    result_.text += within() == Within::Single ? "'" + word + "'"
                    : within() == Within::Ansi ? "'" + word + "$'"
                    : bare                     ? "${" + variable + "}"
                                               : word;
    return true;
  }

  // What means the same in code, in double quotes and in a here-document.
  bool scan_expansion() {
    if (rest_[0] == '\\') {
      copy(2);
    } else if (rest_[0] == '$' && starts_with_escape(rest_.substr(1))) {
      result_.text += '\\';  // Or the shell could take it for the start of its own.
      copy(1);
    } else if (rest_[0] == '$' && starts_arithmetic(rest_.substr(1))) {
      enter(Within::Arithmetic, 2);
    } else if (rest_.starts_with("$(")) {
      enter(Within::Parentheses, 2);
    } else if (rest_[0] == '`' && within() != Within::Backquotes) {
      enter(Within::Backquotes, 1);
    } else {
      return false;
    }
    return true;
  }

  void scan() {
    if (expands() && scan_expansion()) return;
    const char c = rest_[0];
    switch (within()) {
      case Within::Single: return c == '\'' ? leave() : copy(1);
      case Within::Ansi: return c == '\'' ? leave() : copy(c == '\\' ? 2 : 1);
      case Within::Double: return c == '"' ? leave() : copy(1);
      case Within::Comment: return c == '\n' ? nesting_.pop_back() : copy(1);
      case Within::Document: return scan_document();
      case Within::Arithmetic:
        if (c == '(') return enter(Within::Arithmetic, 1);
        if (c == '"') return enter(Within::Double, 1);
        return c == ')' ? leave() : copy(1);
      case Within::Backquotes: return c == '`' ? leave() : scan_code();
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
    if (c == '(')
      return enter(starts_arithmetic(rest_) ? Within::Arithmetic : Within::Parentheses, 1);
    if (c == ')' && within() == Within::Parentheses) return leave();
    if (c == '#' && starts_word) return enter(Within::Comment, 1);
    if (rest_.starts_with("<<<")) return copy(3);
    if (rest_.starts_with("<<")) return note_document();
    if (c == '\n' && !documents_.empty()) return open_document();
    // Not the & of 2>&1 or &>file, nor the | of >|file.
    const bool redirects =
        rest_.starts_with("&>") || result_.text.ends_with('>') || result_.text.ends_with('<');
    if (within() == Within::Code && contains("\n;&|", {&c, 1}) && !redirects) note_separator(c);
    copy(1);
  }

  void note_separator(char c) {
    if (result_.commands.empty()) return;
    ShellScript::Command& command = result_.commands.back();
    if (!std::exchange(is_between_commands_, true)) command.end = result_.text.size();
    if (c != '\n') command.then += c;
  }

  void note_start_of_command() {
    if (!is_between_commands_ || within() != Within::Code) return;
    if (contains(" \t\n;&|#", rest_.substr(0, 1)) || rest_.starts_with("\\\n")) return;
    is_between_commands_ = false;
    result_.commands.push_back({result_.text.size()});
  }

  void note_document() {
    const bool indented = rest_.starts_with("<<-");
    copy(std::min(rest_.find_first_not_of(" \t", indented ? 3 : 2), rest_.size()));
    const bool in_quotes = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t from = in_quotes ? rest_.find(rest_[0], 1) : 0;
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\n;&|<>)", from));
    std::string delimiter(word);
    const bool quoted =
        std::erase_if(delimiter, [](char c) { return c == '\'' || c == '"' || c == '\\'; }) > 0;
    documents_.push_back({delimiter, quoted, indented});
    copy(word.size());
  }

  void open_document() {
    open_documents_.push_back(std::move(documents_.front()));
    documents_.pop_front();
    enter(Within::Document, 0);
  }

  void scan_document() {
    if (rest_[0] != '\n') return copy(1);
    const auto line_end = std::min(rest_.find('\n', 1), rest_.size());
    std::string_view line = rest_.substr(1, line_end - 1);
    while (open_documents_.back().indented && line.starts_with('\t')) line.remove_prefix(1);
    if (line != open_documents_.back().delimiter) return copy(1);
    open_documents_.pop_back();
    nesting_.pop_back();
    copy(line_end);
  }

  std::string_view rest_;
  const Substitutions& values_;
  ShellScript result_;
  std::vector<Within> nesting_{Within::Code};
  std::deque<Document> documents_;  // announced on this line
  std::vector<Document> open_documents_;
  bool is_between_commands_ = true;
};

}  // namespace

ShellScript substitute_in_shell(std::string_view script, const Substitutions& values) {
  return ShellRewriter(script, values).run();
}

ShellScript scan_shell(std::string_view script) { return ShellRewriter(script, {}).only_scan(); }

}  // namespace muster
