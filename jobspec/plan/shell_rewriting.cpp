#include "jobspec/plan/shell_rewriting.h"

#include "common/text/pattern.h"

namespace muster {
namespace {

class Rewriting {
 public:
  explicit Rewriting(const ShellScript& script) : text_(script.text), all_(script.commands) {}

  std::string run(bool exec_last) {
    for (std::size_t at = 0; at < all_.size(); ++at) {
      if (all_[at].then == "&") additions_[all_[at].end + 1] += R"( muster_jobs+=" $!";)";
      if (is_work_before_and(at)) guard(at, end_of_pipeline(at), "muster_fail");
      if (may_be_cut_off(at)) guard(at, at, "muster_unless_cut_off");
    }
    if (exec_last && !all_.empty()) exec_last_command();
    std::string text;
    std::size_t copied = 0;
    for (const auto& [place, addition] : additions_) {
      text.append(text_, copied, place - copied).append(addition);
      copied = place;
    }
    return text.append(text_, copied);
  }

 private:
  // Without the keywords before it.
  [[nodiscard]] std::string_view command(std::size_t at) const {
    static const RE2 keywords(
        R"((?:(?:if|elif|while|until|then|else|do|time|[!{]|function\s+[\w-]+|case\s+\S+\s+in)\s+)"
        R"(|[\w-]*\s*\(\)\s*|[^\s()]+\)\s*)*)",
        kOnBytes);
    re2::StringPiece rest = with_keywords(at);
    RE2::Consume(&rest, keywords);
    return view_of(rest);
  }

  [[nodiscard]] std::string_view with_keywords(std::size_t at) const {
    return std::string_view(text_).substr(all_[at].start, all_[at].end - all_[at].start);
  }

  [[nodiscard]] bool is_joined_to_next(std::size_t at) const {
    return at + 1 < all_.size() && contains(Strings{"&&", "||", "|", "|&"}, all_[at].then);
  }

  [[nodiscard]] std::size_t end_of_pipeline(std::size_t at) const {
    while (is_joined_to_next(at) && all_[at].then == "|") ++at;
    return at;
  }

  [[nodiscard]] bool is_followed_by_a_reader_that_leaves(std::size_t at) const {
    static const RE2 reader(R"(^(?:head\b|[ef]?grep\s+(?:-\w+\s+)*(?:-\w*[qm]|--quiet)))",
                            kOnBytes);
    return all_[at].then == "|" && RE2::PartialMatch(command(end_of_pipeline(at)), reader);
  }

  // Only these are sure to mean the same within braces. Not so a part of [[ ]] or of a case's
  // label.
  [[nodiscard]] bool is_simple(std::size_t at) const {
    static const RE2 other(R"(^(?:(?:done|fi|esac|for|case|select)\b|[}\[])|<<|^[^"'(]*\)|\]\])",
                           kOnBytes);
    const std::string_view before = std::string_view(text_).substr(0, all_[at].start);
    const auto test = before.rfind("[[ ");
    return !RE2::PartialMatch(command(at), other) &&
           (test == std::string::npos || contains(before.substr(test), "]]"));
  }

  [[nodiscard]] bool is_simple_pipeline(std::size_t at) const {
    for (std::size_t next = at + 1; next <= end_of_pipeline(at); ++next) {
      if (command(next) != with_keywords(next) || !is_simple(next)) return false;
    }
    return is_simple(at);
  }

  // Or `if pip list | grep -q torch` would be false whenever grep finds it early.
  [[nodiscard]] bool may_be_cut_off(std::size_t at) const {
    return is_followed_by_a_reader_that_leaves(at) && is_simple_pipeline(at);
  }

  // Bash takes all before an && for a condition. In `python train.py && python test.py` it is not.
  [[nodiscard]] bool is_work_before_and(std::size_t at) const {
    static const RE2 condition(R"((?:^|\s)(?:if|elif|while|until|!)\s)", kOnBytes);
    static const RE2 work(
        R"(^(?:\w+=\S*\s+|(?:env|nice|(?:uv|poetry|pixi) run)\s+)*)"
        R"((?:(?:\S*/)?python[\d.]*(?:\s+(?:-[WX]\s*\S+|-[BOIsum]+))*\s+[^-\s]|"?\$\S+\s.*\.py\b|\./\S)"
        R"(|(?:torchrun|accelerate|deepspeed|srun|make|cd|pip3? install|conda activate)\s|(?:ba)?sh [^-]))",
        kOnBytes);
    if (all_[end_of_pipeline(at)].then != "&&" || (at > 0 && all_[at - 1].then == "|") ||
        !RE2::PartialMatch(command(at), work) || contains(command(at), "2>/dev/null") ||
        is_followed_by_a_reader_that_leaves(at) || !is_simple_pipeline(at))
      return false;
    for (std::size_t next = at; is_joined_to_next(next); ++next) {
      if (all_[next].then == "||") return false;
    }
    while (at > 0 && is_joined_to_next(at - 1)) --at;
    return !RE2::PartialMatch(with_keywords(at), condition);
  }

  void guard(std::size_t first, std::size_t last, const char* function) {
    additions_[command(first).data() - text_.data()] += "{ ";
    additions_[all_[last].end] += formatted(" || {}; }} ", function);
  }

  void exec_last_command() {
    static const RE2 program(R"(([\w./~][\w./+-]*)(?:[ \t\n]|$))", kOnBytes);
    const std::string_view last = std::string_view(text_).substr(all_.back().start);
    re2::StringPiece rest = last, name;
    if (all_.back().then == "&" || contains(text_, "trap") || contains(last, "$?") ||
        contains(last, "PIPESTATUS") || !RE2::Consume(&rest, program, &name) ||
        contains(Strings{"fi", "done", "esac", "time", "coproc"}, view_of(name)))
      return;
    additions_[all_.back().start] += formatted(
        R"sh($([[ $(type -t {}) != file || $(trap -p EXIT) ]] || echo exec) )sh", view_of(name));
  }

  const std::string& text_;
  const std::vector<ShellScript::Command>& all_;
  std::map<std::size_t, std::string> additions_;
};

}  // namespace

std::string rewritten_for_bash(const ShellScript& script, bool exec_last) {
  return Rewriting(script).run(exec_last);
}

}  // namespace muster
