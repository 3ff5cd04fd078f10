#include "controller/masking.h"

#include <algorithm>

#include "backends/kubernetes/job_resource.h"

namespace muster {
namespace {

// A shorter value would be found in innocent text.
constexpr std::size_t kShortestQuoted = 8;

const Words kSecretEndings{"password",      "passwd",    "passphrase", "secret",     "secrets",
                           "apikey",        "accesskey", "secretkey",  "privatekey", "credential",
                           "authorization", "cookie",    "webhook",    "credentials"};
// These also have innocent meanings, which the word before gives away.
const Words kSecretWords{"token", "key", "pass", "pwd", "pat", "auth"};
const Words kInnocentBefore{"bos",   "eos",    "pad",    "unk",     "sep",      "cls",   "mask",
                            "per",   "max",    "min",    "num",     "start",    "end",   "stop",
                            "use",   "sort",   "text",   "public",  "cache",    "label", "input",
                            "image", "metric", "target", "forward", "backward", "single"};
// The name is about a secret, or about another kind of token or key.
const Words kInnocentLast{"file",    "path",   "dir",    "name",   "type",  "dim",
                          "size",    "len",    "length", "count",  "limit", "rate",
                          "dropout", "budget", "heads",  "through"};
const Words kIssuedPrefixes{"hf_",    "sk-",   "ghp_",  "gho_", "ghs_",      "github_pat_",
                            "glpat-", "xoxb-", "xoxp-", "AKIA", "-----BEGIN"};

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_in_a_name(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }

Words words_of(std::string_view name) {
  std::string spaced;
  char before = ' ';
  for (const char c : name) {
    if (is_upper(c) && is_lower(before)) spaced += ' ';
    spaced += is_upper(c) || is_lower(c) ? c : ' ';
    before = c;
  }
  Words words = split(lowercase(spaced), ' ');
  std::erase(words, "");
  return words;
}

// By the prefixes that well-known services give their tokens, and a long run of random letters.
bool looks_issued(std::string_view value) {
  const auto starts = [&](const std::string& prefix) { return value.starts_with(prefix); };
  if (std::none_of(kIssuedPrefixes.begin(), kIssuedPrefixes.end(), starts)) return false;
  std::size_t run = 0;
  return std::any_of(value.begin(), value.end(), [&](char c) {
    run = is_alphanumeric(c) ? run + 1 : 0;
    return run >= 16;
  });
}

class Masker {
 public:
  void mask_spec(JobSpec& spec) {
    for (auto& [name, value] : spec.env) mask_setting(name, value);
    mask_command(spec.command);
    mask_within(spec.shell);
    mask_within(spec.setup);
    if (spec.runtime) mask_within(spec.runtime->data);
    if (spec.slurm) {
      mask_command(spec.slurm->options);
      if (spec.slurm->container) {
        mask_within(spec.slurm->container->image);
        mask_command(spec.slurm->container->options);
      }
    }
    if (spec.kubernetes) mask_template(spec.kubernetes->pod_template);
    if (spec.config_file) {
      for (auto& [key, value] : spec.config_file->set) mask_tree(value, names_a_secret(key));
    }
    // Last, because a secret may have turned out to come from one.
    for (auto& [name, value] : spec.params) {
      const std::string reference = "${params." + name + "}";
      const auto uses = [&](const std::string& secret) { return contains(secret, reference); };
      mask_tree(value, names_a_secret(name) || std::any_of(found_.begin(), found_.end(), uses));
    }
  }

  void mask_annotations(Labels& annotations) {
    for (auto& [name, value] : annotations) {
      if (name == kLastApplied) value = kMask;
      mask_setting(name, value);
    }
  }

  void mask_quotations(JobStatus& status) {
    std::erase_if(found_, [](const std::string& secret) {
      return secret.size() < kShortestQuoted || secret.starts_with('$');
    });
    if (found_.empty()) return;
    // One secret may be part of another.
    std::sort(found_.begin(), found_.end(),
              [](const auto& a, const auto& b) { return a.size() > b.size(); });
    scrub(status.message);
    scrub(status.not_restarted);
    for (auto& condition : status.conditions) scrub(condition.message);
    if (status.verdict) scrub(*status.verdict);
    for (auto& warning : status.warnings) scrub(warning);
    for (auto& attempt : status.attempts) {
      if (attempt.verdict) scrub(*attempt.verdict);
      scrub(attempt.why_cold);
    }
    scrub(status.places);
  }

 private:
  void hide(std::string& text, std::size_t start = 0, std::size_t end = std::string::npos) {
    if (start >= std::min(end, text.size())) return;
    found_.push_back(text.substr(start, end - start));
    text.replace(start, end - start, kMask);
  }

  void mask_setting(std::string_view name, std::string& value) {
    names_a_secret(name) ? hide(value) : mask_within(value);
  }

  void mask_within(std::string& text) {
    if (looks_issued(text)) return hide(text);
    mask_logins(text);
    mask_assignments(text);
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
        hide(text, at + colon + 1, at + end);
      } else if (end >= 16) {  // too long for a user's name
        hide(text, at, at + end);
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
        found_.emplace_back(value);
      } else {
        hide(text, from, to);
      }
    }
  }

  void mask_command(Words& words) {
    bool is_secret = false;
    for (auto& word : words) {
      is_secret && !word.starts_with('-') ? hide(word) : mask_within(word);
      is_secret = word.starts_with("--") && !contains(word, "=") && names_a_secret(word);
    }
  }

  void mask_tree(Value& value, bool is_secret) {
    if (is_secret && (value.is(Value::Kind::Text) || value.is(Value::Kind::Number))) {
      value.kind = Value::Kind::Text;
      hide(value.text);
    } else if (value.is(Value::Kind::Text)) {
      mask_within(value.text);
    }
    for (auto& item : value.items) mask_tree(item, is_secret);
    for (auto& member : value.members)
      mask_tree(member.value, is_secret || names_a_secret(member.key));
  }

  // Its own field names say nothing: `key` and `secretName` are references.
  void mask_template(Value& value) {
    if (value.is(Value::Kind::Text)) mask_within(value.text);
    if (value.get("value").is_scalar() && names_a_secret(value.get("name").text))
      mask_tree(value["value"], true);
    for (auto& item : value.items) mask_template(item);
    for (auto& member : value.members) mask_template(member.value);
  }

  void scrub(std::string& text) const {
    for (const auto& secret : found_) text = replace_all(text, secret, kMask);
  }

  void scrub(std::vector<Evidence>& all) const {
    for (auto& evidence : all) {
      scrub(evidence.title);
      for (auto& line : evidence.lines) scrub(line);
    }
  }

  void scrub(Verdict& verdict) const {
    for (std::string* text : {&verdict.source, &verdict.message, &verdict.hint}) scrub(*text);
    scrub(verdict.evidence);
  }

  Words found_;
};

}  // namespace

bool names_a_secret(std::string_view name) {
  const Words words = words_of(name);
  if (words.empty() || contains(kInnocentLast, words.back()) || words == Words{"pwd"}) return false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto ends = [&](const std::string& ending) { return words[i].ends_with(ending); };
    if (std::any_of(kSecretEndings.begin(), kSecretEndings.end(), ends)) return true;
    const bool suspect = contains(kSecretWords, words[i]) || ends("token");
    if (suspect && (i == 0 || !contains(kInnocentBefore, words[i - 1]))) return true;
  }
  return false;
}

TrainingJob masked(TrainingJob job) {
  Masker masker;
  masker.mask_spec(job.spec);
  masker.mask_annotations(job.metadata.annotations);
  if (job.status) masker.mask_quotations(*job.status);
  return job;
}

Sweep masked(Sweep sweep) {
  Masker masker;
  masker.mask_spec(sweep.spec.job);
  masker.mask_annotations(sweep.metadata.annotations);
  return sweep;
}

Problems masks_in(const JobSpec& spec) {
  Problems problems;
  const auto check = [&](const char* field, const std::string& name, const std::string& value) {
    if (value != kMask || !names_a_secret(name)) return;
    problems.push_back({formatted("spec.{}.{}", field, name),
                        formatted("`{}` is what a status shows in place of a secret", kMask),
                        "write the real value, or pass it in a variable that `passEnv` names"});
  };
  for (const auto& [name, value] : spec.env) check("env", name, value);
  for (const auto& [name, value] : spec.params) check("params", name, value.text);
  return problems;
}

}  // namespace muster
