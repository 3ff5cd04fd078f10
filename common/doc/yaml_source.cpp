#include "common/doc/yaml_source.h"

#include <algorithm>

#include "common/doc/yaml.h"

namespace muster {
namespace {

// The parser names the place where it gave up, which may be the end of the file. The quote at fault
// is the last one that could begin a value, and whose partner does not follow.
YAML::Mark opening_quote(std::string_view text, YAML::Mark end) {
  text = text.substr(0, end.pos);
  std::size_t found = 0;
  for (const char quote : {'"', '\''}) {
    const std::string escaped{quote == '"' ? '\\' : quote, quote};
    const std::string bare = replace_all(replace_all(text, "\\\\", ".."), escaped, "..");
    const auto at = bare.rfind(quote);
    const bool begins_value =
        at != std::string::npos && at > 0 && contains(" \t\n[{,:", bare.substr(at - 1, 1));
    if (begins_value) found = std::max(found, at);
  }
  end.line = static_cast<int>(std::count(text.begin(), text.begin() + found, '\n'));
  end.column = static_cast<int>(found - (text.rfind('\n', found) + 1));
  return end;
}

}  // namespace

std::string plain_text(std::string_view bytes, const SourcePosition& file) {
  std::string text = replace_all(replace_all(bytes, "\r\n", "\n"), "\r", "\n");
  while (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  SourcePosition at{file.source, 1, 1};
  for (std::string_view rest = text; !rest.empty();) {
    const auto byte = static_cast<unsigned char>(rest[0]);
    const std::size_t length = utf8_length(rest);
    if (length == 0 || (byte < ' ' && byte != '\n' && byte != '\t')) {
      throw InvalidDocument(
          {{"", formatted("byte 0x{:02X} is not UTF-8 text", byte), "save the file as UTF-8", at}});
    }
    at.line += byte == '\n' ? 1 : 0;
    at.column = byte == '\n' ? 1 : at.column + 1;
    rest.remove_prefix(length);
  }
  return text;
}

YamlSource::YamlSource(std::string bytes, SourcePosition file)
    : text_(std::move(bytes)), file_(std::move(file)) {
  // Without its NULs and its byte-order mark, UTF-16 has the punctuation that UTF-8 would.
  std::erase(text_, '\0');
  text_.erase(0, text_.find_first_not_of("\xFE\xFF"));
  lines_ = split(text_, '\n');
  for (std::size_t row = 0; row < lines_.size(); ++row) {
    for (std::size_t at = 0; at < lines_[row].size(); ++at) {
      if ((lines_[row][at] & 0xC0) == 0x80) continuations_.emplace_back(row + 1, at);
    }
  }
}

std::string_view YamlSource::line(int number) const {
  if (number < 1 || number > static_cast<int>(lines_.size())) return {};
  return lines_[number - 1];
}

SourcePosition YamlSource::at(const YAML::Mark& mark) const {
  const int number = std::max(mark.line, 0) + 1, bytes = std::max(mark.column, 0);
  // The parser counts bytes, and editors count characters.
  const auto start =
      std::lower_bound(continuations_.begin(), continuations_.end(), std::pair(number, 0));
  const auto end = std::lower_bound(start, continuations_.end(), std::pair(number, bytes));
  return {file_.source, number, bytes - static_cast<int>(end - start) + 1};
}

std::optional<Problem> YamlSource::false_indent(int number) const {
  const std::string_view text = line(number);
  const auto column = text.find_first_not_of(' ');
  if (trim(text).empty()) return std::nullopt;
  const SourcePosition where{file_.source, number, static_cast<int>(column) + 1};
  if (text[column] == '\t') {
    return Problem{"", "this line is indented with a tab", "YAML indents with spaces only", where};
  }
  if (text.substr(column).starts_with("\xC2\xA0")) {
    return Problem{"", "this line is indented with no-break spaces, as text from a web page is",
                   "replace them with ordinary spaces", where};
  }
  return std::nullopt;
}

Problem YamlSource::syntax_problem(const YAML::Exception& error) const {
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR || error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) {
    return {"", "this quote is never closed", "add the closing quote",
            at(opening_quote(text_, error.mark))};
  }
  const SourcePosition place = at(error.mark);
  for (const int number : {place.line, place.line - 1}) {
    if (auto indent = false_indent(number)) return *indent;
  }
  const auto says = [&](std::string_view part) { return contains(error.msg, part); };

  if (says("flow") && contains(line(place.line), "${")) {
    return {"", "`${...}` is not quoted inside [ ] or { }", R"(write it as "${...}")", place};
  }
  if (says("flow")) {
    return {"", "a [ or { is not closed, or a comma is missing",
            "close it, and quote items that hold , [ ] { or }", place};
  }
  if (says("escape")) {
    return {"", error.msg, "use single quotes around text with backslashes", place};
  }
  if (says("anchor")) {
    return {"", error.msg, "define the &anchor first, or quote a value that starts with *", place};
  }
  if (line(place.line).starts_with("```")) {
    return {"", "this is a Markdown code fence", "remove the lines with ```", place};
  }
  // The key then reads as text, which the parser may notice only on the next line.
  for (const int number : {place.line - 1, place.line}) {
    const std::string_view text = line(number);
    const auto colon = text.find(':');
    if (colon == std::string_view::npos || !text.substr(colon).starts_with(":\xC2\xA0")) continue;
    return {"",
            "a no-break space follows this colon, as in text from a web page",
            "replace it with an ordinary space",
            {place.source, number, static_cast<int>(colon) + 1}};
  }
  return {
      "", "not valid YAML: " + error.msg,
      "check this line's indentation, and quote a value that holds `: ` or starts with a symbol",
      place};
}

}  // namespace muster
