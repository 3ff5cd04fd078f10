#include "jobspec/plan/metric_phrases.h"

#include <algorithm>

#include "common/text/pattern.h"
#include "common/text/text.h"
#include "jobspec/api/metrics.h"

namespace muster {
namespace {

// No value is longer, and a long line must not be searched to its end for each name.
constexpr std::size_t kLongestPhraseValue = 128;

const std::string kResult =
    R"((?:loss|acc|accuracy|ppl|perplexity|nll|bpb|bleu|rouge(?:l|lsum)?|f1|auc|auroc|m?iou|)"
    R"(mae|r?mse|psnr|ssim|wer|cer|reward|top-?[15]))";
const std::string kQualifier =
    R"((?:train|training|val|valid|validation|dev|test|eval|avg|average|mean|best|final|total))";

bool is_a_filler(const std::string& word) {
  static const RE2 filler(
      R"(a|an|and|at|by|for|from|has|in|is|its|of|on|the|to|with|current|done|info|debug|)"
      R"(warning|root|epoch|step|iter|batch|s|ms|sec|nan|inf)",
      kOnBytes);
  return RE2::FullMatch(word, filler);
}

// The word before tells a test loss from a KL loss. One more counts if it says which.
std::string name_of_phrase(std::string_view words) {
  static const RE2 qualifier(kQualifier, kOnBytes);
  Strings before = split(lowercase(words), ' ');
  std::string name = before.back();
  before.pop_back();
  for (bool is_first = true; !before.empty(); before.pop_back(), is_first = false) {
    const bool stands_alone = !is_first || name.find_first_of("_/") != std::string::npos;
    if (stands_alone ? !RE2::FullMatch(before.back(), qualifier) : is_a_filler(before.back()))
      break;
    name.insert(0, before.back() + "_");
  }
  return name;
}

std::optional<Reading> number_at(std::string_view text) {
  auto reading = read_value(text.substr(0, kLongestPhraseValue));
  return reading && (reading->value || looks_like_a_number(reading->text)) ? reading : std::nullopt;
}

std::map<std::string, Reading> entries_in(std::string_view dictionary) {
  static const RE2 key(R"([{,] *['"]([A-Za-z_][\w./@-]*)['"]: *)", kOnBytes);
  std::map<std::string, Reading> found;
  bool has_only_numbers = true;
  std::string name;
  for (re2::StringPiece rest = dictionary; RE2::FindAndConsume(&rest, key, &name);) {
    // An inner one says whose its values are, and one name would mix them up.
    if (rest.starts_with("{")) return {};
    auto reading = number_at(view_of(rest));
    has_only_numbers &= reading.has_value();
    if (reading && name.size() <= kLongestMetricName) found[name] = std::move(*reading);
  }
  const auto is_result = [](const auto& it) { return names_a_result(it.first); };
  if (!has_only_numbers || std::ranges::none_of(found, is_result))
    std::erase_if(found, std::not_fn(is_result));
  return found;
}

}  // namespace

bool names_a_result(std::string_view name) {
  static const RE2 result(R"((?i)(?:.*[_/.-])?)" + kResult + R"((?:[_/.@-]?\d+|[_/.-](?:)" +
                              kQualifier + R"(|epoch|step))*)",
                          kOnBytes);
  static const RE2 setting(
      R"((?i)(?:^|[_/.-])(?:target|use|stop|weight|lambda|alpha|coef|scale|grad|gradient)[_/.-])",
      kOnBytes);
  return RE2::FullMatch(name, result) && !RE2::PartialMatch(name, setting);
}

std::map<std::string, Reading> phrases_in(std::string_view line) {
  static const RE2 any_result("(?i)" + kResult, kOnBytes);
  static const RE2 dictionary(R"((\{ *['"].*\}))", kOnBytes);
  static const RE2 indented_entry(R"(\s+(?:- )?['"]?[\w./-]+['"]?: *\S+)", kOnBytes);
  static const RE2 phrase(R"((?:^|[^\w./@-])((?:[A-Za-z]+ )*[A-Za-z][\w./@-]*)( ?: *| +))",
                          kOnBytes);
  static const RE2 before_a_word_value(R"((?i)^(.*?) (?:nan|inf)\b)", kOnBytes);
  if (!RE2::PartialMatch(line, any_result) || RE2::FullMatch(line, indented_entry)) return {};
  re2::StringPiece words, gap;
  if (RE2::PartialMatch(line, dictionary, &words)) return entries_in(view_of(words));
  std::map<std::string, Reading> found;
  for (re2::StringPiece rest = line; RE2::FindAndConsume(&rest, phrase, &words, &gap);) {
    if (re2::StringPiece shorter; RE2::PartialMatch(words, before_a_word_value, &shorter)) {
      rest = line.substr(shorter.data() + shorter.size() - line.data());
      words = shorter;
    }
    const std::string name = name_of_phrase(view_of(words));
    if (name.size() > kLongestMetricName || !names_a_result(name)) continue;
    auto reading = number_at(view_of(rest));
    // As in "the loss 3 times".
    const bool is_a_count = reading && !contains(view_of(gap), ":") &&
                            reading->text.find_first_not_of("0123456789") == std::string::npos;
    if (reading && !is_a_count) found.emplace(name, std::move(*reading));
  }
  return found;
}

bool lists_settings(std::string_view line) {
  static const RE2 settings(
      R"((?i)^[^=]*(?:\b(?:config|configuration|cfg|args|arguments|flags|options|settings|)"
      R"(hparams|hyper-?parameters|params|overrid\w+)\b[^=]|\[hydra\]|\[\w+\.py:\d+:\S+\])|)"
      R"(^\s*\w+=\S+,\s*$)",
      kOnBytes);
  return RE2::PartialMatch(line, settings);
}

}  // namespace muster
