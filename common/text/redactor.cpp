#include "common/text/redactor.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "common/text/pattern.h"

namespace muster {
namespace {

using Span = Redactor::Span;

constexpr std::size_t kShortestSecret = 6;
// Less of a secret than these gives nothing away. A prompt must not wait for its last letters.
constexpr std::size_t kShortestHeld = 4;
constexpr std::size_t kShortestCut = 8;
constexpr std::size_t kLongestHeld = 16 << 10;
constexpr std::size_t kContext = 128;

// The secret is `start` and then at least `least` of `letter`.
struct Form {
  const char *before, *start, *letter;
  int least;
  const char* after = "";
  bool may_be_a_word = false;  // else one with no digit and no capital is taken for a name
};

constexpr std::array kForms{
    Form{"", "(?:hf|gh[pousr]|npm)_", "[A-Za-z0-9]", 20},
    Form{"", "(?:github_pat_|glpat-|xox[abeprs]-|wandb_v1_|nvapi-|pypi-Ag|AIza|ya29\\.)", "[\\w-]",
         16},
    Form{"\\b", "sk-(?:(?:proj|ant|svcacct|admin|or)-[\\w-]*)?", "[A-Za-z0-9]", 20},
    Form{"\\b", "A[KS]IA", "[A-Z0-9]", 16},
    Form{"", "eyJ[\\w-]*\\.?", "[\\w.-]", 40},
    Form{"(?i:\\bbearer|authorization['\"]?: *['\"]?(?:basic|token)) +", "", "[\\w.~+/=-]", 12},
    Form{"hooks\\.slack\\.com/services/", "", "[\\w/]", 16},
    Form{"://[^/\\s:@'\"]*:", "", "[^/\\s'\"]", 1, "@", true},
    Form{"[?&](?i:token|key|sig|signature|x-(?:amz|goog)-(?:signature|security-token))=", "",
         "[\\w%.~+/=-]", 8},
    Form{"(?:(?i:api[_-]?key|secret(?:[_-]?access)?(?:[_-]?key)?|passw(?:or)?d|"
         "(?:access|auth|api|hf|hub|refresh|session)[_-]?token))['\"]? ?[=:] ?['\"]?",
         "", "[^\\s'\",;&<>()\\[\\]{}$*]", 8},
    Form{"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\s|\\\\n)*", "", "[A-Za-z0-9+/=\\s\\\\]", 32}};

// Each form's secret is a group of its own.
std::string any_form(bool unfinished) {
  Strings choices;
  for (const Form& form : kForms) {
    choices.push_back(formatted("{}({}{}{{{},}}){}", form.before, form.start, form.letter,
                                unfinished ? 0 : form.least, unfinished ? "" : form.after));
  }
  return formatted("(?:{}){}", join(choices, "|"), unfinished ? "$" : "");
}

struct Found {
  Span secret;
  const Form* form;
};

std::optional<Found> find_form(const RE2& forms, std::string_view text, std::size_t from) {
  std::array<re2::StringPiece, kForms.size() + 1> groups;
  if (!forms.Match(text, from, text.size(), RE2::UNANCHORED, groups.data(), groups.size()))
    return std::nullopt;
  const auto* group =
      std::find_if(groups.begin() + 1, groups.end(), [](auto it) { return it.data() != nullptr; });
  const std::size_t start = group->data() - text.data();
  return Found{{start, start + group->size()}, &kForms.at(group - groups.begin() - 1)};
}

bool is_digit_at(std::string_view text, std::size_t at) {
  return at < text.size() && std::isdigit(static_cast<unsigned char>(text[at])) != 0;
}

// Masking a part of a longer number would leave another number.
bool is_within_a_number(std::string_view text, Span span) {
  if (!parse_number(text.substr(span.start, span.end - span.start))) return false;
  const auto goes_on = [&](std::size_t next, std::size_t after_next) {
    return is_digit_at(text, next) ||
           (next < text.size() && text[next] == '.' && is_digit_at(text, after_next));
  };
  return goes_on(span.start - 1, span.start - 2) || goes_on(span.end, span.end + 1);
}

// As a URL holds it, and as JSON or Python quotes it.
Strings spellings_of(std::string_view secret) {
  std::string in_url, quoted;
  for (const char c : secret) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = std::isalnum(byte) != 0 || contains("-._~", {&c, 1});
    in_url += is_plain ? std::string(1, c) : formatted("%{:02X}", byte);
    quoted.append(c == '\\' || c == '"' ? "\\" : "").push_back(c);
  }
  return {std::string(secret), in_url, replace_all(in_url, "%2F", "/"), quoted,
          replace_all(secret, "\\", "\\\\")};
}

// How much of the end of `text` is a start of `secret`, short of all of it.
std::size_t overlap(std::string_view text, std::string_view secret) {
  std::size_t size = std::min(text.size(), secret.size() - 1);
  while (size > 0 && !text.ends_with(secret.substr(0, size))) --size;
  return size;
}

std::string with_masks(std::string_view text, const std::vector<Span>& secrets, Span part) {
  std::string shown;
  for (const Span& secret : secrets) {
    if (secret.end <= part.start || secret.start >= part.end) continue;
    if (secret.start > part.start) shown += text.substr(part.start, secret.start - part.start);
    shown += kMask;
    part.start = std::min(secret.end, part.end);
  }
  return shown.append(text.substr(part.start, part.end - part.start));
}

}  // namespace

Redactor::Redactor(const Strings& secrets) {
  for (const auto& secret : secrets) {
    for (const auto& line : split(secret, '\n')) {
      if (trim(line).size() < kShortestSecret) continue;
      for (auto& spelling : spellings_of(trim(line))) {
        if (!contains(secrets_, spelling)) secrets_.push_back(std::move(spelling));
      }
    }
  }
}

std::vector<Span> Redactor::find(std::string_view text) const {
  std::vector<Span> found;
  for (const auto& secret : secrets_) {
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      if (const Span span{at, at + secret.size()}; !is_within_a_number(text, span))
        found.push_back(span);
    }
  }
  static const RE2 forms(any_form(false), kOnBytes);
  for (std::size_t from = 0; const auto next = find_form(forms, text, from);) {
    const auto [start, end] = next->secret;
    const auto is_random = [](unsigned char c) { return std::isdigit(c) || std::isupper(c); };
    if (next->form->may_be_a_word ||
        std::ranges::any_of(text.substr(start, end - start), is_random))
      found.push_back(next->secret);
    from = end;
  }
  std::ranges::sort(found, {}, &Span::start);
  std::vector<Span> merged;
  for (const Span& span : found) {
    if (merged.empty() || span.start > merged.back().end) merged.push_back(span);
    merged.back().end = std::max(merged.back().end, span.end);
  }
  return merged;
}

std::size_t Redactor::start_of_unfinished(std::string_view text) const {
  std::size_t start = text.size();
  for (const auto& secret : secrets_) {
    if (const std::size_t size = overlap(text, secret); size >= kShortestHeld)
      start = std::min(start, text.size() - size);
  }
  // Only a private key goes on after the end of a line.
  if (text.ends_with('\n') && !contains(text, "PRIVATE KEY")) return start;
  static const RE2 forms(any_form(true), kOnBytes);
  const auto form = find_form(forms, text, 0);
  return form ? std::min(start, form->secret.start) : start;
}

void Redactor::redact(std::string& text) const {
  if (text.empty()) return;
  text = with_masks(text, find(text), {0, text.size()});
  const std::size_t end = text.size() - (text.ends_with("...") ? 3 : 0);
  std::size_t cut = 0;
  for (const auto& secret : secrets_) cut = std::max(cut, overlap({text.data(), end}, secret));
  if (cut >= kShortestCut) text.replace(end - cut, cut, kMask);
}

void Redactor::redact(Strings& lines) const {
  for (auto& line : lines) redact(line);
}

std::string RedactedStream::add(std::string_view piece) {
  text_ += piece;
  const std::size_t end = std::max(released_, redactor_->start_of_unfinished(text_));
  return release(text_.size() - end > kLongestHeld ? text_.size() : end);
}

std::string RedactedStream::finish() {
  std::string rest = release(text_.size());
  redactor_->redact(rest);
  return rest;
}

std::string RedactedStream::release(std::size_t end) {
  if (end == released_) return {};
  std::string shown = with_masks(text_, redactor_->find(text_), {released_, end});
  released_ = std::min(end, kContext);
  text_.erase(0, end - released_);
  return shown;
}

}  // namespace muster
