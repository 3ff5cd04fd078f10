#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <sstream>

#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "common/doc/yaml_source.h"
#include "common/text/text.h"

namespace muster {
namespace {

using Kind = Value::Kind;

// yaml-cpp turns the escapes \_ and \N, which PyYAML writes, into one Latin-1 byte each.
std::string mend_escapes(std::string_view text) {
  std::string mended;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    if (length == 0) mended += '\xC2';
    mended += text.substr(0, std::max<std::size_t>(length, 1));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return mended;
}

// How much a subtree weighs once its aliases are expanded.
struct Extent {
  std::size_t values = 1, bytes = 0, height = 0;
};

// yaml-cpp's own tree accepts duplicate keys and alias cycles, so ours is built from its events.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(const YamlSource& source, Problems& problems, Scalars scalars)
      : source_(source), problems_(problems), scalars_(scalars) {}

  Value take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // On a stray comma the parser starts the same document for ever.
    if (mark.pos == document_start_) fail(mark, "unexpected text", "remove it, or quote it");
    document_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!open_.empty()) add_scalar({}, mark, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool plain =
        tag == "?" || tag.ends_with(":int") || tag.ends_with(":float") || tag.ends_with(":bool");
    if (!plain) check_tag(mark, tag);
    if (text.find('\0') != std::string::npos) fail(mark, "text holds a NUL", "remove the \\0");
    if (!open_.empty() && !open_.back().key) open_.back().key_merges = plain && text == "<<";
    add_scalar(plain ? bare_scalar(text, scalars_) : Value(mend_escapes(text)), mark, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      fail(mark, "this alias is inside the value that it stands for", "remove the cycle");
    }
    const auto& [value, extent] = found->second;
    spend(extent, mark);
    add(value, extent, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Value::list(), mark, tag, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Value::map(), mark, tag, anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Value value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool block = false;
    Extent extent = {};
    std::optional<Value> key = {};
    bool key_merges = false;  // a quoted "<<" is a key like any other
    std::map<std::string, int> key_lines = {};
    std::vector<Value> merges = {};
  };

  [[noreturn]] void fail(const YAML::Mark& mark, std::string what, std::string fix) {
    const SourcePosition at = source_.at(mark);
    throw InvalidDocument({source_.false_indent(at.line).value_or(
        Problem{path(), std::move(what), std::move(fix), at})});
  }

  [[nodiscard]] std::string path() const {
    std::string text;
    for (const auto& level : open_) {
      if (level.value.is(Kind::List)) text += formatted("[{}]", level.value.items.size());
      if (level.key && level.key->is_scalar()) text += (text.empty() ? "" : ".") + level.key->text;
    }
    return text;
  }

  void check_tag(const YAML::Mark& mark, const std::string& tag) {
    if (tag == "?" || tag == "!" || tag.starts_with("tag:yaml.org,2002:")) return;
    problems_.push_back({path(), formatted("unknown tag `{}`", shorten(tag, 60)),
                         "quote a value that starts with `!`", source_.at(mark)});
  }

  void spend(const Extent& extent, const YAML::Mark& mark) {
    total_.values += extent.values;
    total_.bytes += extent.bytes;
    if (total_.values > kMaxExpandedValues || total_.bytes > 2 * kMaxDocumentBytes) {
      fail(mark,
           formatted("with its aliases expanded, the file has over {} values or 2 MiB of text",
                     kMaxExpandedValues),
           "keep bulk data in a file of its own, and pass its path");
    }
    if (open_.size() + extent.height > kMaxDepth) {
      open_.clear();
      fail(mark, formatted("values are nested more than {} deep", kMaxDepth), "flatten them");
    }
  }

  void begin_value(const YAML::Mark& mark, const Extent& extent) {
    if (open_.empty() && !root_.is(Kind::Null)) {
      if (marker_before(mark))
        fail(mark, "a second document starts here", "keep one job in each file");
      fail(mark, "this is outside the document that began above",
           "indent it at least as far as the first line, or remove it");
    }
    spend(extent, mark);
  }

  [[nodiscard]] bool marker_before(const YAML::Mark& mark) const {
    for (int line = source_.at(mark).line; line > root_.at.line; --line) {
      if (source_.line(line).starts_with("---") || source_.line(line).starts_with("..."))
        return true;
    }
    return false;
  }

  void add_scalar(Value value, const YAML::Mark& mark, YAML::anchor_t anchor) {
    const Extent extent{.bytes = value.text.size()};
    begin_value(mark, extent);
    value.at = source_.at(mark);
    add(std::move(value), extent, anchor);
  }

  void open(Value container, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    begin_value(mark, {.height = 1});
    check_tag(mark, tag);
    container.at = source_.at(mark);
    open_.push_back({std::move(container), anchor, style == YAML::EmitterStyle::Block});
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (auto& merged : done.merges) {
      for (auto& member : merged.members) {
        if (done.key_lines.emplace(member.key, 0).second)
          done.value.members.push_back(std::move(member));
      }
    }
    ++done.extent.height;
    add(std::move(done.value), done.extent, done.anchor);
  }

  void add(Value value, const Extent& extent, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = {value, extent};
    if (open_.empty()) {
      root_ = std::move(value);
      return;
    }
    Open& parent = open_.back();
    parent.extent.values += extent.values;
    parent.extent.bytes += extent.bytes;
    parent.extent.height = std::max(parent.extent.height, extent.height);
    if (parent.value.is(Kind::List)) {
      parent.value.items.push_back(std::move(value));
    } else if (!parent.key) {
      const auto indent = parent.block ? source_.false_indent(value.at.line) : std::nullopt;
      if (indent) throw InvalidDocument({*indent});
      parent.key = std::move(value);
    } else {
      add_member(parent, std::move(value));
      parent.key.reset();
    }
  }

  void add_member(Open& map, Value value) {
    const Value& key = *map.key;
    if (!key.is_scalar()) {
      problems_.push_back({path(), formatted("a key must be text, not {}", key.describe()),
                           "quote the key, or the whole value if it starts with `{`", key.at});
    } else if (std::exchange(map.key_merges, false)) {
      for (auto& merged : value.is(Kind::List) ? value.items : std::vector{value}) {
        if (!merged.is(Kind::Map)) {
          problems_.push_back({path(), formatted("`<<` merges mappings, not {}", merged.describe()),
                               "give it the alias of a mapping", key.at});
        }
        map.merges.push_back(std::move(merged));
      }
    } else if (const auto [first, fresh] = map.key_lines.emplace(key.text, key.at.line); !fresh) {
      problems_.push_back(
          {path(), formatted("duplicate key {}, first on line {}", key.describe(), first->second),
           "keep one of them", key.at});
    } else {
      map.value.members.push_back({key.text, std::move(value), key.at});
    }
  }

  const YamlSource& source_;
  Problems& problems_;
  Scalars scalars_;
  Value root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, std::pair<Value, Extent>> anchors_;
  Extent total_;
  int document_start_ = -1;
};

// The two things that JSON allows and yaml-cpp does not: indenting with tabs, and \u pairs.
std::string adapt_json(std::string text) {
  try {
    parse_json(text);
  } catch (const Error&) {
    return text;
  }
  std::replace(text.begin(), text.end(), '\t', ' ');
  const auto unit = [&](std::size_t at) {
    unsigned code = 0;
    if (text.compare(at, 2, "\\u") == 0) std::from_chars(&text[at + 2], &text[at + 6], code, 16);
    return code;
  };
  std::string adapted;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if ((unit(at) & 0xFC00) == 0xD800) {
      adapted +=
          formatted("\\U{:08X}", 0x10000 + ((unit(at) & 0x3FF) << 10) + (unit(at + 6) & 0x3FF));
      at += 11;
    } else {
      adapted += text[at];
      if (text[at] == '\\') adapted += text[++at];
    }
  }
  return adapted;
}

Value build_tree(const std::string& text, const YamlSource& source, Problems& problems,
                 Scalars scalars) {
  std::istringstream stream(text);
  TreeBuilder builder(source, problems, scalars);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    throw InvalidDocument({source.syntax_problem(error)});
  }
  return builder.take();
}

}  // namespace

std::optional<std::string> usual_spelling(const std::string& bare) {
  if (contains(Strings{"yes", "Yes", "YES", "on", "On", "ON"}, bare)) return "true";
  if (contains(Strings{"no", "No", "NO", "off", "Off", "OFF"}, bare)) return "false";
  if (bare.empty() || bare[0] == '_') return std::nullopt;
  std::string digits = replace_all(bare, "_", "");
  if (digits != bare && Value::plain(digits).is(Kind::Number)) return digits;
  const int base = bare.starts_with("0x") ? 16 : bare.starts_with("0b") ? 2 : 0;
  if (base == 0) return std::nullopt;
  std::uint64_t number = 0;
  const char* end = digits.data() + digits.size();
  const auto read = std::from_chars(digits.data() + 2, end, number, base);
  if (read.ec != std::errc() || read.ptr != end) return std::nullopt;
  return std::to_string(number);
}

Value bare_scalar(std::string spelling, Scalars scalars) {
  Value value = Value::plain(std::move(spelling));
  const auto usual = scalars == Scalars::AsPyYaml ? usual_spelling(value.text) : std::nullopt;
  if (usual) value.kind = Value::plain(*usual).kind;
  return value;
}

Value parse_yaml(std::string_view bytes, const std::string& source, Problems& problems,
                 Scalars scalars) {
  const SourcePosition start{SourcePosition::named(source).source, 1, 1};
  if (bytes.size() > kMaxDocumentBytes) {
    throw InvalidDocument({{"", "the file is larger than 1 MiB",
                            "keep bulk data in a file of its own, and pass its path", start}});
  }
  // yaml-cpp reads UTF-16 itself, which has one of these bytes in its first character.
  const bool is_utf16 = bytes.substr(0, 2).find_first_of(std::string_view("\0\xFF", 2)) < 2;
  const std::string text = is_utf16 ? std::string(bytes) : adapt_json(plain_text(bytes, start));
  const YamlSource lines(text, start);
  // The parser notices an unclosed quote only when no white space ends the file. In UTF-16, the NUL
  // of the last character must stay.
  std::size_t end = text.find_last_not_of(std::string_view(" \t\r\n\0", 5)) + 1;
  if (end % 2 == 1 && end < text.size() && text[end] == '\0') ++end;
  Problems repeated;
  build_tree(text.substr(0, end), lines, repeated, scalars);
  Value document = build_tree(text, lines, problems, scalars);
  if (!document.at.source) document.at = start;
  return document;
}

}  // namespace muster
