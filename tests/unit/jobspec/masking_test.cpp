#include "jobspec/plan/masking.h"

#include <gmock/gmock.h>

#include "common/doc/codec.h"
#include "jobspec/plan/secrets.h"

namespace muster {
namespace {

TEST(Masking, TellsSecretsByTheirNames) {
  for (const char* name : {"HF_TOKEN", "WANDB_API_KEY", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD",
                           "dbPassword", "api-key", "GITHUBTOKEN", "TOKEN_2", "MYSQL_PWD"})
    EXPECT_TRUE(names_a_secret(name)) << name;
  for (const char* name :
       {"MAX_TOKENS", "TOKENIZERS_PARALLELISM", "eos_token", "key_dim", "token_mixer", "PWD",
        "HF_TOKEN_PATH", "PASSWORD_FILE", "monkey", "author", "lr", ""})
    EXPECT_FALSE(names_a_secret(name)) << name;
}

TEST(Masking, FindsSecretsWithinText) {
  const std::pair<const char*, const char*> cases[] = {
      {"pip install git+https://me:p@ss@host/a@v1", "pip install git+https://me:***@host/a@v1"},
      {"git clone https://0123456789abcdef0@host", "git clone https://***@host"},
      {"ssh://git@host:22/a", "ssh://git@host:22/a"},
      {"curl 'https://host/?a=1&token=abc&b=2'", "curl 'https://host/?a=1&token=***&b=2'"},
      {"export HF_TOKEN='a b'; X=1 run", "export HF_TOKEN='***'; X=1 run"},
      {"run --api-key abc --lr 1 --token=def", "run --api-key *** --lr 1 --token=***"},
      {"run --auth --lr 1", "run --auth --lr 1"},
      {"KEY=$(cat file) TOKEN=\"$OTHER\" PASS=", "KEY=$(cat file) TOKEN=\"$OTHER\" PASS="},
      {"hf_0123456789abcdefghij", "***"},
      {"curl -H 'Authorization: Bearer abc123def456ghi' x",
       "curl -H 'Authorization: Bearer ***' x"},
      {"login ghp_0123456789abcdefghijABCD && run", "login *** && run"},
      {"hf_transfer", "hf_transfer"}};
  for (const auto& [text, want] : cases) {
    TrainingJob job;
    job.spec.shell = text;
    EXPECT_EQ(masked(job).spec.shell, want);
  }
}

TEST(Masking, CoversEveryPlaceOfAJobAndLeavesTheRest) {
  const auto job = from_json<TrainingJob>(R"({
    "apiVersion": "muster.dev/v1", "kind": "TrainingJob",
    "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "SECRET"}},
    "spec": {
      "command": ["train", "--password", "SECRET-in-command", "--seed", "shown-1"],
      "env": {"HF_TOKEN": "${params.t}", "HF_HOME": "shown-2"},
      "params": {"t": "SECRET-by-reference", "db": {"password": "SECRET", "user": "shown-3"}},
      "kubernetes": {"podTemplate": {"spec": {"containers": [{"name": "worker", "env": [
        {"name": "API_KEY", "value": "SECRET-in-a-pod"},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "shown-4", "key": "shown-5"}}}]}]}}}},
    "status": {"id": "a", "phase": "Failed", "message": "Bad SECRET-in-a-pod.",
      "attempts": [{"number": 1, "launch": 1, "startTime": "2026-01-01T00:00:00Z",
                    "whyCold": "importing a raised E: SECRET-in-a-pod"}],
      "verdict": {"reason": "RankFailed", "message": "",
      "evidence": [{"title": "Output", "lines": ["shown-6 SECRET-by-reference"]}]}}})");
  const std::string shown = to_json(masked(job));
  EXPECT_THAT(shown, testing::Not(testing::HasSubstr("SECRET")));
  for (int n = 1; n <= 6; ++n) EXPECT_THAT(shown, testing::HasSubstr(formatted("shown-{}", n)));
}

}  // namespace
}  // namespace muster
