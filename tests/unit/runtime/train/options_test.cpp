#include "train/options.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "../error_of.h"
#include "base/usage.h"

namespace muster::runtime {
namespace {

using Arguments = std::vector<std::string_view>;

TEST(Options, HasTheDocumentedDefaults) {
  const Options options = parse_options(Arguments{"--data", "my data"});
  EXPECT_EQ(options.data, "my data");
  EXPECT_EQ(options.epochs, 2);
  EXPECT_EQ(options.batch_size, 64);
  EXPECT_EQ(options.optimizer, OptimizerKind::AdamW);
  EXPECT_EQ(options.learning_rate, 0.001);
  EXPECT_EQ(options.seed, 0U);
  EXPECT_EQ(options.model, "mlp");
  EXPECT_EQ(options.checkpoint_every, 1000);
  EXPECT_EQ(options.checkpoint_keep, 3);
}

TEST(Options, ReadsOptionsInBothForms) {
  const Options options =
      parse_options(Arguments{"--model", "mlp", "--data=a=b", "--epochs", "3", "--batch-size=7",
                              "--optimizer", "sgd", "--lr", "1.0e-05", "--seed", "5000000000"});
  EXPECT_EQ(options.data, "a=b");
  EXPECT_EQ(options.epochs, 3);
  EXPECT_EQ(options.batch_size, 7);
  EXPECT_EQ(options.optimizer, OptimizerKind::Sgd);
  EXPECT_EQ(options.learning_rate, 1e-5);
  EXPECT_EQ(options.seed, 5000000000U);
}

TEST(Options, TakesValuesAsTheyAreWritten) {
  const Options options = parse_options(
      Arguments{"--checkpoint-dir=", "--data", "[a,b]", "--epochs", "1", "--epochs", "010"});
  EXPECT_EQ(options.checkpoint_dir, "");
  EXPECT_EQ(options.data, "[a,b]");
  EXPECT_EQ(options.epochs, 10);
}

TEST(Options, NamesWhatIsWrong) {
  const struct {
    Arguments arguments;
    const char* message;
  } cases[] = {
      {{}, "--data is required"},
      {{"--data"}, "--data: 1 required PATH missing"},
      {{"--epoch", "1"}, "unknown option '--epoch'"},
      {{"--model", "vit"}, "--model must be mlp, cnn or a path such as model.pt, not 'vit'"},
      {{"--loss", "l1"}, "--loss must be cross-entropy or mse, not 'l1'"},
      {{"--momentum", "1"}, "--momentum must be a number from 0 to below 1, not '1'"},
      {{"--data=d", "--momentum", "0.9"}, "--momentum needs --optimizer sgd"},
      {{"--weight-decay", "-1"}, "--weight-decay must be a number of 0 or more, not '-1'"},
      {{"--data=d", "--batch-size=65536", "--accumulate=32768"},
       "--batch-size times --accumulate must be at most 2147483647"},
      {{"--optimizer", "adam"}, "--optimizer must be adamw or sgd, not 'adam'"},
      {{"--epochs", "0"}, "--epochs must be a whole number from 1 to 2147483647, not '0'"},
      {{"--epochs", "2.5"}, "--epochs must be a whole number from 1 to 2147483647, not '2.5'"},
      {{"--seed", "-1"}, "--seed must be a whole number from 0 to 18446744073709551615, not '-1'"},
      {{"--lr", "0"}, "--lr must be a number above 0, not '0'"},
      {{"--lr", "nan"}, "--lr must be a number above 0, not 'nan'"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(error_of<UsageError>([&] { parse_options(c.arguments); }), c.message);
  }
}

}  // namespace
}  // namespace muster::runtime
