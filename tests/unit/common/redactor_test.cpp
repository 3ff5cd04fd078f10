#include "common/text/redactor.h"

#include <gmock/gmock.h>

#include "common/crypto.h"

namespace muster {
namespace {

// In two parts, so that no scanner takes this file for a leak.
const std::string kIssued = std::string("hf_") + "AbCdEfGhIjKlMnOpQrStUvWxYz012345";
const std::string kKeyBody = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcw\nggSjAgEAAoIBAQC7VJTUt9Us8cKj\n";
const Redactor kRedactor({"p@ss/word-1", "12345678", "short", "first line\nsecond line"});

const std::vector<std::pair<std::string, std::string>> kCases{
    {"401 for p@ss/word-1, twice: p@ss/word-1\n", "401 for ***, twice: ***\n"},
    {"GET /x?q=p%40ss%2Fword-1 failed", "GET /x?q=*** failed"},
    {"a first line b\nsecond line", "a *** b\n***"},
    {"pin 12345678, loss 0.12345678, step 123456789", "pin ***, loss 0.12345678, step 123456789"},
    {"login(\"" + kIssued + "\")\n", "login(\"***\")\n"},
    {"\x1b[31m" + kIssued, "\x1b[31m***"},
    {"Authorization: Bearer abc123.def456-ghi\n", "Authorization: Bearer ***\n"},
    {"postgres://me:hunter@db:5432/a http://db:5432/a",
     "postgres://me:***@db:5432/a http://db:5432/a"},
    {"https://hub/api?a=1&token=Zx81kLq0&b=2", "https://hub/api?a=1&token=***&b=2"},
    {"+ export WANDB_API_KEY=0123456789abcdef\n", "+ export WANDB_API_KEY=***\n"},
    {"Namespace(hub_token='Zx81kLq0a', lr=0.1)", "Namespace(hub_token='***', lr=0.1)"},
    {"-----BEGIN PRIVATE KEY-----\n" + kKeyBody + "-----END PRIVATE KEY-----\n",
     "-----BEGIN PRIVATE KEY-----\n***-----END PRIVATE KEY-----\n"}};

TEST(Redactor, TakesOutKnownValuesAndIssuedForms) {
  for (auto [text, want] : kCases) {
    kRedactor.redact(text);
    EXPECT_EQ(text, want);
  }
}

TEST(Redactor, LeavesWhatOnlyLooksAlike) {
  for (const std::string innocent :
       {"short hf_transfer hf_hub_download llama_hf_pretrainedcheckpoints", "eos_token=</s>",
        "connect(password=args.password, api_key=os.environ['KEY'])", "tokens=123456789",
        "MKTAYIAKQRQASIAFVKSHFSRQLEERLGLIEVQ", "task-0123456789abcdef01234",
        "the bearer of bad news", "hub_token=<HUB_TOKEN>"}) {
    std::string text = innocent;
    kRedactor.redact(text);
    EXPECT_EQ(text, innocent);
  }
}

TEST(Redactor, TakesOutASecretThatWasCutShort) {
  std::string text = "refused p@ss/word...";
  kRedactor.redact(text);
  EXPECT_EQ(text, "refused ***...");
}

TEST(RedactedStream, ShowsAtMostAFewLettersWhereverThePiecesEnd) {
  for (const std::string& secret : {std::string("p@ss/word-1"), kIssued}) {
    const std::string text = "a " + secret + " b\n";
    for (std::size_t size = 1; size <= text.size(); ++size) {
      RedactedStream stream(kRedactor);
      std::string shown;
      for (std::size_t at = 0; at < text.size(); at += size)
        shown += stream.add(text.substr(at, size));
      EXPECT_THAT(shown, testing::MatchesRegex("a .?.?.?\\*\\*\\* b\n")) << size;
    }
  }
}

TEST(RedactedStream, HoldsAKeyBackLineByLineButNoPrompt) {
  RedactedStream stream(kRedactor);
  EXPECT_EQ(stream.add("Password: "), "Password: ");
  EXPECT_EQ(stream.add("\n50%|##  | up"), "\n50%|##  | up");
  std::string shown = stream.add("-----BEGIN RSA PRIVATE KEY-----\n");
  for (int line = 0; line < 20; ++line) shown += stream.add("  " + kKeyBody);
  shown += stream.add("-----END RSA PRIVATE KEY-----\n");
  EXPECT_EQ(shown, "-----BEGIN RSA PRIVATE KEY-----\n  ***-----END RSA PRIVATE KEY-----\n");
  EXPECT_EQ(stream.add("p@ss"), "");
  EXPECT_EQ(stream.finish(), "p@ss");
}

TEST(Encryption, HidesATextFromAllButTheKeysHolder) {
  const std::string text(100, 'a');
  const std::string bytes = encrypt("key", text);
  EXPECT_EQ(decrypt("key", bytes), text);
  EXPECT_NE(decrypt("other", bytes), text);
  EXPECT_FALSE(contains(bytes, "aaaaaa"));
  EXPECT_NE(encrypt("key", text).substr(16), bytes.substr(16));
}

}  // namespace
}  // namespace muster
