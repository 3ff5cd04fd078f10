#include "jobspec/plan/printed_number.h"

#include <cctype>
#include <cstdlib>

#include "common/text/pattern.h"
#include "common/text/text.h"

namespace muster {
namespace {

constexpr std::size_t kLongestText = 40;
constexpr const char* kMinusSign = "\xe2\x88\x92";

// Thousands are also set apart by no-break and thin spaces.
const std::string kSeparator = R"((?:[,_']|\xc2\xa0|\xe2\x80[\x89\x99\xaf]))";
const std::string kNumber = R"((?:(?:[-+]|\xe2\x88\x92) *)?(?:0*(?i:nan|inf(?:inity)?)|)"
                            R"((?:(?:\d{1,3}(?:)" +
                            kSeparator + R"(\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?))";

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

bool starts_with(std::string_view text, const RE2& pattern) {
  return pattern.Match(text, 0, text.size(), RE2::ANCHOR_START, nullptr, 0);
}

// Whether `number` and `rest` together are, or may be, something else than `number`.
bool runs_on(std::string_view number, std::string_view rest, bool may_have_unit) {
  static const RE2 more_digits(R"(\d|(?:\.|)" + kSeparator + R"()\d| ?(?:\xc3\x97|[x*]) ?10\^)",
                               kOnBytes);
  static const RE2 unit(R"([A-Za-z_]|(?:[-+:/^*]|\xc3\x97)\d| [kKMGB](?:$|[^\w=:/]))", kOnBytes);
  // 0,312 has a decimal comma, and 1 234 may be one number.
  static const RE2 decimal_comma(R"(\D*0,\d+)", kOnBytes);
  static const RE2 first_group(R"(\D*[1-9]\d?\d?)", kOnBytes);
  static const RE2 next_group(R"( \d{3}(?:$|[^\w/%:]))", kOnBytes);
  return starts_with(rest, more_digits) || RE2::FullMatch(number, decimal_comma) ||
         (!may_have_unit && starts_with(rest, unit)) ||
         (RE2::FullMatch(number, first_group) && starts_with(rest, next_group));
}

double value_of(std::string_view number) {
  std::string plain = lowercase(replace_all(number, kMinusSign, "-"));
  std::erase_if(plain, [](char c) { return (c & 0x80) != 0 || contains(" ,_'", {&c, 1}); });
  if (contains(plain, "n")) std::erase(plain, '0');
  return std::strtod(plain.c_str(), nullptr);  // Unlike from_chars, it takes 1e999 and +1.
}

std::optional<Reading> unreadable(std::string_view text) {
  static const RE2 value(
      R"( *((?:[^\s=]*\d|[^\sA-Za-z\d]+ *(?:\d|(?i:nan|inf)(?:\b|_))|(?i:nan|inf)_)\S*)"
      R"((?: \d{3}\b\S*| [kKMGB]\b)*))",
      kOnBytes);
  re2::StringPiece rest = text, found;
  if (!RE2::Consume(&rest, value, &found)) return std::nullopt;
  const std::string_view shown = view_of(found);
  return Reading{{}, shorten(shown.substr(0, shown.find_last_not_of(",;") + 1), kLongestText)};
}

}  // namespace

std::optional<Reading> read_value(std::string_view text) {
  static const RE2 file(R"( *[^\s,;]*\d[^\s,;]*\.[A-Za-z]{2}\w*['").,]*(?:\s|$))", kOnBytes);
  static const RE2 wrapped(
      R"( *(?:(?:(?:meta|tf\.)?[Tt]ensor|[Aa]rray|Decimal|(?:np|numpy)\.\w+)\(|(\())?(\[*)['"]? *()" +
          kNumber + ")",
      kOnBytes);
  static const RE2 closing(R"(['"%]* *[])])", kOnBytes);
  if (starts_with(text, file)) return std::nullopt;
  re2::StringPiece rest = text, parenthesis, brackets, number;
  if (!RE2::Consume(&rest, wrapped, &parenthesis, &brackets, &number)) return unreadable(text);
  const bool is_list = (!parenthesis.empty() || !brackets.empty()) &&
                       (!starts_with(view_of(rest), closing) || contains(view_of(number), ","));
  if (is_list || runs_on(view_of(number), view_of(rest), false)) return unreadable(text);
  return Reading{value_of(view_of(number)), std::string(number)};
}

std::optional<Reading> read_value_around(std::string_view text, std::size_t start,
                                         std::size_t end) {
  const auto is_in_a_number = [&](std::size_t at) {
    const bool follows_digit = at > 0 && is_digit(text[at - 1]);
    const bool is_sign = text[at] == '-' || text[at] == '+';
    if (is_digit(text[at]) || (follows_digit && contains(".,eE", text.substr(at, 1)))) return true;
    // A hyphen after a word is no sign.
    return is_sign &&
           (at == 0 || std::isalnum(static_cast<unsigned char>(text[at - 1])) == 0 ||
            (at > 1 && contains("eE", text.substr(at - 1, 1)) && is_digit(text[at - 2])));
  };
  if (start < end && contains("0123456789.-+", text.substr(start, 1))) {
    while (start > 0 && is_in_a_number(start - 1) && text[start - 1] != ',') --start;
  }
  static const RE2 whole(" *(" + kNumber + ")", kOnBytes);
  re2::StringPiece rest = text.substr(start), number;
  if (!RE2::Consume(&rest, whole, &number) || text.size() - rest.size() < end)
    return read_value(text.substr(start));
  const bool may_have_unit = std::isalpha(static_cast<unsigned char>(view_of(number).back())) == 0;
  if (runs_on(view_of(number), view_of(rest), may_have_unit)) return unreadable(text.substr(start));
  return Reading{value_of(view_of(number)), std::string(number)};
}

bool looks_like_a_number(std::string_view text) {
  static const RE2 other(R"([A-DF-Za-df-z:/]|\d-\d|\.\d+\.\d+$|^[([{])", kOnBytes);
  return !RE2::PartialMatch(text, other);
}

}  // namespace muster
