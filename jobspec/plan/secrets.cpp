#include "jobspec/plan/secrets.h"

#include <algorithm>

#include "common/os/files.h"
#include "common/sequences.h"
#include "common/text/pattern.h"
#include "jobspec/api/backend_definition.h"

namespace muster {
namespace {

// A shorter one is more likely a setting than a secret, unless its name says otherwise.
constexpr std::size_t kShortestPassed = 8;

const Strings kSecretEndings{"password",      "passwd",    "passphrase", "secret",     "secrets",
                             "apikey",        "accesskey", "secretkey",  "privatekey", "credential",
                             "authorization", "cookie",    "webhook",    "credentials"};
// These also have innocent meanings, which the word before gives away.
const Strings kSecretWords{"token", "key", "pass", "pwd", "pat", "auth"};
const Strings kInnocentBefore{"bos",   "eos",    "pad",    "unk",     "sep",      "cls",   "mask",
                              "per",   "max",    "min",    "num",     "start",    "end",   "stop",
                              "use",   "sort",   "text",   "public",  "cache",    "label", "input",
                              "image", "metric", "target", "forward", "backward", "single"};
// The name is about a secret, or about another kind of token or key.
const Strings kInnocentLast{"file",  "path",    "dir",   "name",   "type", "dim",     "size",
                            "len",   "length",  "count", "limit",  "rate", "dropout", "budget",
                            "heads", "through", "sock",  "method", "mode"};

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_in_a_name(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }

Strings words_of(std::string_view name) {
  std::string spaced;
  char before = ' ';
  for (const char c : name) {
    if (is_upper(c) && is_lower(before)) spaced += ' ';
    spaced += is_upper(c) || is_lower(c) ? c : ' ';
    before = c;
  }
  Strings words = split(lowercase(spaced), ' ');
  std::erase(words, "");
  return words;
}

// As `monitor_key: val_loss`, which is masked where it is set, but must stay in the output.
bool may_be_a_lookup(std::string_view name, std::string_view value) {
  const Strings words = words_of(name);
  const auto is_issued = [](const std::string& word) {
    return contains(Strings{"api", "access", "secret", "private", "license", "wandb"}, word);
  };
  static const RE2 identifier(R"([a-z]+(?:[_./][a-z]+\d{0,2})*)", kOnBytes);
  return !words.empty() && words.back() == "key" && std::ranges::none_of(words, is_issued) &&
         RE2::FullMatch(value, identifier);
}

class Masker : public SecretMasker {
 public:
  void mask_spec(JobSpec& spec) {
    for (auto& [name, value] : spec.env) mask_setting(name, value);
    mask_command(spec.command);
    if (spec.notify) mask_command(spec.notify->command);
    mask_within(spec.shell);
    mask_within(spec.setup);
    if (spec.runtime) mask_within(spec.runtime->data);
    for (const SpecSection* section : spec_sections()) section->mask_secrets(spec.sections, *this);
    if (spec.config_file) {
      for (auto& [key, value] : spec.config_file->set) mask_tree(value, key);
    }
    // Last, because a secret may have turned out to come from one.
    for (auto& [name, value] : spec.params) {
      const std::string reference = "${params." + name + "}";
      const auto uses = [&](const std::string& secret) { return contains(secret, reference); };
      mask_tree(value, std::ranges::any_of(references_, uses) ? "secret" : name);
    }
  }

  void mask_setting(std::string_view name, std::string& value) {
    names_a_secret(name) ? hide(value, name) : mask_within(value);
  }

  // `name` is the outermost that names a secret, if any does.
  void mask_tree(Value& value, const std::string& name) override {
    const bool is_secret = names_a_secret(name);
    if (is_secret && (value.is(Value::Kind::Text) || value.is(Value::Kind::Number))) {
      value.kind = Value::Kind::Text;
      hide(value.text, name);
    } else if (value.is(Value::Kind::Text)) {
      mask_within(value.text);
    }
    for (auto& item : value.items) mask_tree(item, name);
    for (auto& member : value.members) mask_tree(member.value, is_secret ? name : member.key);
  }

  void mask_within(std::string& text) override {
    mask_logins(text);
    mask_assignments(text);
    auto issued = Redactor().find(text);
    std::ranges::reverse(issued);
    for (const auto& [start, end] : issued) hide(text, "", start, end);
  }

  void mask_command(Strings& words) override {
    std::string option;
    for (auto& word : words) {
      names_a_secret(option) && !word.starts_with('-') ? hide(word, option) : mask_within(word);
      option = word.starts_with("--") && !contains(word, "=") ? word : "";
    }
  }

  Strings take_found() { return std::move(found_); }

 private:
  void hide(std::string& text, std::string_view name, std::size_t start = 0,
            std::size_t end = std::string::npos) {
    if (start >= std::min(end, text.size())) return;
    std::string secret = text.substr(start, end - start);
    if (contains(secret, "${params.")) references_.push_back(secret);
    if (!may_be_a_lookup(name, secret)) found_.push_back(std::move(secret));
    text.replace(start, end - start, kMask);
  }

  // scheme://user:password@host, or scheme://token@host.
  void mask_logins(std::string& text) {
    for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at)) {
      at += 3;
      const std::string_view authority =
          std::string_view(text).substr(at, text.find_first_of("/ \t\n\"'", at) - at);
      const auto end = authority.rfind('@');
      if (end == std::string::npos) continue;
      const auto colon = authority.substr(0, end).find(':');
      if (colon != std::string::npos) {
        hide(text, "", at + colon + 1, at + end);
      } else if (end >= 16) {  // too long for a user's name
        hide(text, "", at, at + end);
      }
    }
  }

  // NAME=value, as in a script, an option or a URL's query, and --name value.
  void mask_assignments(std::string& text) {
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = start;
      while (end < text.size() && is_in_a_name(text[end])) ++end;
      const std::string_view name = std::string_view(text).substr(start, end - start);
      if (end + 1 >= text.size()) return;
      const bool is_option = name.starts_with("--") && text[end] == ' ' && text[end + 1] != '-';
      if ((text[end] != '=' && !is_option) || !names_a_secret(name)) continue;
      const char quote = text[end + 1];
      const bool quoted = quote == '"' || quote == '\'';
      const std::size_t from = end + (quoted ? 2 : 1);
      const auto to = quoted ? text.find(quote, from) : text.find_first_of(" \t\n;&|\"'", from);
      const std::string_view value = std::string_view(text).substr(from, to - from);
      // What a variable or a command will supply is not here to be read.
      if (value.starts_with('$') && quote != '\'') {
        references_.emplace_back(value);
      } else {
        hide(text, std::string(name), from, to);
      }
    }
  }

  Strings found_;
  Strings references_;  // that stand where a secret would
};

}  // namespace

bool names_a_secret(std::string_view name) {
  const Strings words = words_of(name);
  if (words.empty() || contains(kInnocentLast, words.back()) || words == Strings{"pwd"})
    return false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto ends = [&](const std::string& outcome) { return words[i].ends_with(outcome); };
    if (std::any_of(kSecretEndings.begin(), kSecretEndings.end(), ends)) return true;
    const bool suspect = contains(kSecretWords, words[i]) || ends("token");
    // `token_mixer` and `key_padding` are about something else, but TOKEN_PROD is not.
    if (i == 0 && words.size() > 1 && std::ranges::any_of(name, is_lower)) continue;
    if (suspect && (i == 0 || !contains(kInnocentBefore, words[i - 1]))) return true;
  }
  return false;
}

Strings mask_secrets(JobSpec& spec) {
  Masker masker;
  masker.mask_spec(spec);
  return masker.take_found();
}

Strings mask_secrets(std::string_view name, std::string& value) {
  Masker masker;
  masker.mask_setting(name, value);
  return masker.take_found();
}

Strings mask_secrets(std::string_view name, Value& value) {
  Masker masker;
  masker.mask_tree(value, std::string(name));
  return masker.take_found();
}

Strings secrets_in_variable(const JobSpec& spec, const std::string& name,
                            const std::string& value) {
  std::string masked = value;
  Strings secrets = mask_secrets(name, masked);
  const bool is_passed = contains(spec.pass_env, name) || name == spec.webhook_variable();
  if (is_passed && value.size() >= kShortestPassed) secrets.push_back(value);
  std::erase_if(secrets, [](const std::string& it) {
    std::error_code ignored;
    return it.starts_with('/') && fs::exists(it, ignored);
  });
  return secrets;
}

Redactor redactor_for(JobSpec spec, const Environment& environment) {
  Strings secrets;
  for (const auto& [name, value] : environment) {
    // A function that bash exports is code, and so is the pod's own copy of the job.
    if (is_variable_name(name) && name != "MUSTER_PLAN")
      append(secrets, secrets_in_variable(spec, name, value));
  }
  append(secrets, mask_secrets(spec));
  return Redactor(secrets);
}

}  // namespace muster
