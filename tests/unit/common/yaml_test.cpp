#include "common/doc/yaml.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "common/doc/json.h"
#include "common/text/text.h"
#include "support/checks.h"

namespace muster {
namespace {

using namespace std::string_literals;

// The document as compact JSON, or else everything that is wrong with it.
std::string read(std::string_view bytes) {
  try {
    Problems problems;
    const Value document = parse_yaml(bytes, "job.yaml", problems);
    return problems.empty() ? write_json(document) : InvalidDocument(problems).what();
  } catch (const InvalidDocument& error) {
    return error.what();
  }
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

std::string repeat(std::string_view text, std::size_t times) {
  std::string repeated;
  while (times-- > 0) repeated += text;
  return repeated;
}

TEST(Json, KeepsOrderAndSpelling) {
  const char* text =
      R"({"z":[1.10,-2,1e-05,18446744073709551615],"a":{"é\n":null,"t":true},"e":[]})";
  EXPECT_EQ(write_json(parse_json(text)), text);
  EXPECT_EQ(write_json(parse_json(R"({"a":[1,{}]})"), Layout::Indented),
            "{\n  \"a\": [\n    1,\n    {}\n  ]\n}\n");
}

TEST(Json, KeepsTheSignOfZero) { EXPECT_EQ(write_json(parse_json("[-0,0,-0.0]")), "[-0,0,-0.0]"); }

TEST(Json, WritesOnlyValidJson) {
  EXPECT_EQ(write_json(Value::list({"a\xFF", Value::plain("+1"), Value::plain("-.5"),
                                    Value::plain("1."), Value::plain("1.e3"), Value::plain("TRUE"),
                                    std::numeric_limits<double>::quiet_NaN()})),
            "[\"a\uFFFD\",1,-0.5,1.0,1.0e3,true,null]");
}

TEST(Json, RefusesBadAndDeepText) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "not valid JSON at byte 1"},
      {R"({"a": 1},)", "not valid JSON at byte 9"},
      {repeat("[", 100'000), "the JSON is nested too deeply"}};
  for (const auto& c : cases) EXPECT_EQ(error_of([&] { parse_json(c.first); }), c.second);
}

TEST(Value, DefaultsFillOnlyWhatIsUnset) {
  Value value = parse_json(R"({"a":{"x":1},"list":[1],"unset":null})");
  merge_defaults(value, parse_json(R"({"a":{"x":2,"y":3},"list":[2,3],"unset":4,"new":5})"));
  EXPECT_EQ(write_json(value), R"({"a":{"x":1,"y":3},"list":[1],"unset":4,"new":5})");
}

TEST(Yaml, FilesAsPeopleSaveThemMeanTheSame) {
  const std::string clean = "dir: é 🚀/a b\nargs: [1.10, 10e-5]\n";
  const std::u16string wide = u"dir: é 🚀/a b\r\nargs: [1.10, 10e-5]\r\n";
  const std::pair<const char*, std::string> forms[] = {
      {"clean", clean},
      {"no last newline", std::string(trim(clean))},
      {"BOM", "\xEF\xBB\xBF" + clean},
      {"CRLF", replace_all(clean, "\n", "\r\n")},
      {"CR", replace_all(clean, "\n", "\r")},
      {"CR, then LF", "dir: é 🚀/a b\rargs: [1.10, 10e-5]\n"},
      {"CRCRLF", replace_all(clean, "\n", "\r\r\n")},
      {"two BOMs", "\uFEFF\uFEFF" + clean},
      {"UTF-16LE", utf16(u"\uFEFF" + wide, false)},
      {"UTF-16BE", utf16(u"\uFEFF" + wide, true)},
      {"UTF-16LE without a BOM", utf16(wide, false)},
      {"UTF-16BE without a BOM", utf16(wide, true)},
      {"comments", "# it's a job\n" + replace_all(clean, "\n", "  # \"why\n") + "# end"},
      {"leading ---", "---\n" + clean},
      {"trailing ---", clean + "---\n"},
      {"empty documents", "---\n# nothing\n---\n" + clean + "---\n# nothing\n---"},
      {"directive and ...", "%YAML 1.2\n---\n" + clean + "...\n"},
      {"all indented", "  " + replace_all(clean, "\n", "\n  ")},
      {"tabs that indent nothing", "dir:\té 🚀/a b\t\nargs: [1.10,\t10e-5]\n\t\n"},
      {"block style", "dir: >-\n  é 🚀/a\n  b\nargs:\n- 1.10\n- 10e-5\n"},
      {"JSON", R"({"dir":"é 🚀/a b","args":[1.10,10e-5]})"},
      {"JSON with escapes", R"({"dir": "\u00e9 \ud83d\ude80\/a b", "args": [1.10, 10e-5]})"},
      {"JSON with tabs", "{\r\n\t\"dir\": \"é 🚀/a b\",\r\n\t\"args\": [1.10, 10e-5]\r\n}\r\n"}};
  for (const auto& [name, bytes] : forms) {
    EXPECT_EQ(read(bytes), R"({"dir":"é 🚀/a b","args":[1.10,10e-5]})") << name;
  }
}

TEST(Yaml, NoByteOfUtf16IsTakenForALineEnding) {
  EXPECT_EQ(read(utf16(u"\uFEFF{a: \u4E0D, b: \u4E0A}", false)),
            "{\"a\":\"\u4E0D\",\"b\":\"\u4E0A\"}");
  EXPECT_EQ(read(utf16(u"\uFEFFa: \"\u4E0D\"", true)), "{\"a\":\"\u4E0D\"}");
}

TEST(Yaml, ReadsScalarsAndAliases) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "null"},
      {"[0755, 0x10, 1_000, .inf, 1:30]", R"(["0755","0x10","1_000",".inf","1:30"])"},
      {R"([no, "no", true, "true", 1, '1', !!str 1])", R"(["no","no",true,"true",1,"1","1"])"},
      {R"({a: ~, b: null, c: "null", d: })", R"({"a":null,"b":null,"c":"null","d":null})"},
      {R"("a\_b\Nc\xe9")",
       "\"a\u00A0b\xC2\x85"
       "cé\""},
      {"a: |\n  x\n  \ty\n", R"({"a":"x\n\ty\n"})"},
      {"a: |\r\n  x\r\n\r\n  y\r\nb: 'p\r\n  q'\r\n", R"({"a":"x\n\ny\n","b":"p q"})"},
      {"a: &x [1]\nb: *x", R"({"a":[1],"b":[1]})"},
      {"a: &x {p: 1, q: 1}\nb: {q: 2, <<: *x}", R"({"a":{"p":1,"q":1},"b":{"q":2,"p":1}})"},
      {"{<<: [{p: 1}, {p: 2, q: 2}], r: 3}", R"({"r":3,"p":1,"q":2})"},
      {R"({"<<": {"p": 1}})", R"({"<<":{"p":1}})"}};
  for (const auto& [text, want] : cases) EXPECT_EQ(read(text), want) << text;
}

TEST(Yaml, NamesTheCauseAndThePlace) {
  const struct {
    std::string text;
    const char *what, *fix;
  } cases[] = {
      {"a:\n  b: 1\n  b: 2\n", "3:3: a.b: duplicate key `b`, first on line 2", "keep one of them"},
      {"a:\n\tb: 1\n", "2:1: this line is indented with a tab", "YAML indents with spaces only"},
      {"a:\n  b: 1\n  \tc: 2\n", "3:3: this line is indented with a tab",
       "YAML indents with spaces only"},
      {"a:\n\t- 1\n", "2:1: this line is indented with a tab", "YAML indents with spaces only"},
      {"a:\n\u00A0\u00A0b: 1\n",
       "2:1: this line is indented with no-break spaces, as text from a web page is",
       "replace them with ordinary spaces"},
      {"a:\u00A01\nb: 2\n", "1:2: a no-break space follows this colon, as in text from a web page",
       "replace it with an ordinary space"},
      {"```yaml\na: 1\n```\n", "1:1: this is a Markdown code fence", "remove the lines with ```"},
      {"a: 1\n---\nb: 2\n", "3:1: a second document starts here", "keep one job in each file"},
      {"  a: 1\nb: 2\n", "2:1: this is outside the document that began above",
       "indent it at least as far as the first line, or remove it"},
      {R"({"a": 1},)", "1:9: unexpected text", "remove it, or quote it"},
      {"a: \"open\nb: 2\n", "1:4: this quote is never closed", "add the closing quote"},
      {"a: it's\nb: 'it''s open\n\n", "2:4: this quote is never closed", "add the closing quote"},
      {"a: [1, 2\nb: 3\n", "2:2: a [ or { is not closed, or a comma is missing",
       "close it, and quote items that hold , [ ] { or }"},
      {"a: [--lr, ${params.lr}]\n", "1:12: `${...}` is not quoted inside [ ] or { }",
       R"(write it as "${...}")"},
      {"a: \"C:\\data\"\n", "1:9: unknown escape character: d",
       "use single quotes around text with backslashes"},
      {"a: *.txt\n", "1:4: the referenced anchor is not defined",
       "define the &anchor first, or quote a value that starts with *"},
      {"a: echo b: c\n", "1:10: not valid YAML: illegal map value",
       "check this line's indentation, and quote a value that holds `: ` or starts with a symbol"},
      {"a: &x [*x]\n", "1:8: a[0]: this alias is inside the value that it stands for",
       "remove the cycle"},
      {"a: {<<: 1}\n", "1:5: a.<<: `<<` merges mappings, not `1`",
       "give it the alias of a mapping"},
      {"a: !env HOME\n", "1:4: a: unknown tag `!env`", "quote a value that starts with `!`"},
      {"a: {[x]: 1}\n", "1:5: a: a key must be text, not a list",
       "quote the key, or the whole value if it starts with `{`"},
      {"a: \"\\0\"\n", "1:4: a: text holds a NUL", "remove the \\0"},
      {"a: 1\né: caf\xE9\n", "2:7: byte 0xE9 is not UTF-8 text", "save the file as UTF-8"},
      {utf16(u"\uFEFFa: \"open\r\nb: 2\r\n", false), "1:4: this quote is never closed",
       "add the closing quote"},
      {utf16(u"\uFEFFa: 'open\nb: 2\n", true), "1:4: this quote is never closed",
       "add the closing quote"},
      {utf16(u"\uFEFFa:\r\n\tb: 1\r\n", false), "2:1: this line is indented with a tab",
       "YAML indents with spaces only"},
      {"a: 1\0nb"s, "1:5: byte 0x00 is not UTF-8 text", "save the file as UTF-8"},
      {"{é: 1, é: 2}", "1:8: é: duplicate key `é`, first on line 1", "keep one of them"},
      {repeat("#", kMaxDocumentBytes + 1), "1:1: the file is larger than 1 MiB",
       "keep bulk data in a file of its own, and pass its path"},
      {repeat("[", 65) + repeat("]", 65), "1:65: values are nested more than 64 deep",
       "flatten them"},
      {repeat("- ", 100'000), "1:129: values are nested more than 64 deep", "flatten them"},
      // Each unclosed bracket may yet be a key, and so also opens a mapping.
      {repeat("[", kMaxDocumentBytes), "1:33: values are nested more than 64 deep",
       "flatten them"}};
  for (const auto& c : cases) {
    EXPECT_EQ(read(c.text), formatted("job.yaml:{}\n  fix: {}", c.what, c.fix))
        << shorten(c.text, 80);
  }
}

TEST(Yaml, AcceptsWhatIsJustWithinItsLimits) {
  const std::string deepest = repeat("[", kMaxDepth) + repeat("]", kMaxDepth);
  EXPECT_EQ(read(deepest), deepest);
  EXPECT_EQ(read("1 " + repeat("#", kMaxDocumentBytes - 2)), "1");
}

TEST(Yaml, AliasesCountTowardsTheLimits) {
  std::string many = "a0: &a0 x\n", deep = many;
  for (int i = 1; i < 70; ++i) {
    many += formatted("a{0}: &a{0} [{1}]\n", i, repeat(formatted("*a{},", i - 1), 10));
    deep += formatted("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  }
  const std::string large = "a: &a " + repeat("x", 500'000) + "\nb: [*a, *a, *a, *a]";
  const char* too_much =
      ": with its aliases expanded, the file has over 100000 values or 2 MiB of text\n"
      "  fix: keep bulk data in a file of its own, and pass its path";
  EXPECT_EQ(read(many), "job.yaml:6:38: a5[7]"s + too_much);
  EXPECT_EQ(read(large), "job.yaml:2:17: b[3]"s + too_much);
  EXPECT_EQ(read(deep), "job.yaml:65:12: values are nested more than 64 deep\n  fix: flatten them");
}

TEST(Yaml, RemembersWhereFieldsAre) {
  Problems problems;
  const Value document = parse_yaml("spec:\n  a.b: 1\n  list: [x, y]\n", "job.yaml", problems);
  const std::pair<const char*, const char*> cases[] = {
      {"spec", "1:1"},          {"spec.a.b", "2:8"},     {"spec.list", "3:3"},
      {"spec.list[1]", "3:13"}, {"spec.list[2]", "3:3"}, {"spec.absent", "1:1"}};
  for (const auto& [field, want] : cases) {
    const SourcePosition at = position_of(document, field);
    EXPECT_EQ(formatted("{}:{}", at.line, at.column), want) << field;
  }
}

TEST(WriteYaml, QuotesWhatAnyReaderCouldMistake) {
  EXPECT_EQ(write_yaml(parse_json(R"({"a":{"on":"no","id":"123","n/a":123},)"
                                  R"("list":[{"p":"x.py","q":[]},["a b","\u007f\u0085"]]})")),
            "a:\n  \"on\": \"no\"\n  id: \"123\"\n  n/a: 123\n"
            "list:\n  - p: x.py\n    q: []\n  - - \"a b\"\n    - \"\\u007f\\u0085\"\n");
}

// Made of the pieces that mean something to YAML.
std::string pick_text() {
  static const Strings kPieces{"a",    "on",   "null",   "true",   "1",      "1.10", "e3",  " ",
                               "\t",   "\n",   "\r",     ":",      ": ",     "-",    "---", "#",
                               "'",    "\"",   "\\",     "[",      "{",      ",",    "&",   "*",
                               "!",    "|",    "~",      "<<",     "é",      "🚀",   "%",   "?",
                               "\x04", "\x7f", "\u00A0", "\u2028", "\uFEFF", "/"};
  std::string text;
  for (int count = *rc::gen::inRange(0, 4); count > 0; --count)
    text += *rc::gen::elementOf(kPieces);
  return text;
}

Value pick_value(int depth) {
  const auto pick_below = [](int limit) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, limit));
  };
  const int kind = pick_below(depth > 0 ? 9 : 5);
  if (kind == 0) return {};
  if (kind == 1) return pick_below(2) == 0;
  if (kind == 2) return (pick_below(2000) - 1000) * (pick_below(2) == 0 ? 1 : 1e-9);
  if (kind < 5) return pick_text();
  Value value = kind < 7 ? Value::list() : Value::map();
  for (int count = pick_below(5); count > 0; --count) {
    Value& slot = value.is(Value::Kind::List) ? value.items.emplace_back() : value[pick_text()];
    slot = pick_value(depth - 1);
  }
  return value;
}

RC_GTEST_PROP(WriteYaml, ReadsBackTheSame, ()) {
  const Value value = Value::list({pick_value(4), pick_value(4), pick_value(4)});
  RC_LOG() << write_yaml(value);
  RC_ASSERT(read(write_yaml(value)) == write_json(value));
  RC_ASSERT(read(write_json(value, Layout::Indented)) == write_json(value));
}

RC_GTEST_PROP(Yaml, AnyTextGivesADocumentOrAPlace, ()) {
  for (int round = 0; round < 20; ++round) {
    const std::string text = pick_text() + pick_text() + pick_text() + pick_text();
    RC_LOG() << testing::PrintToString(text) << '\n';
    const std::string result = read(text);
    if (result.starts_with("job.yaml:")) {
      RC_ASSERT(contains(result, "\n  fix: "));
    } else {
      RC_ASSERT(error_of([&] { parse_json(result); }).empty());
    }
  }
}

}  // namespace
}  // namespace muster
