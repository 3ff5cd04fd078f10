#include "options.h"

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "error_of.h"
#include "placement.h"
#include "usage.h"

namespace muster::runtime {
namespace {

using Arguments = std::vector<std::string_view>;
using Variables = std::map<std::string, std::string>;

Placement place(const Variables& variables) {
  return read_placement([&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

TEST(Options, HasTheDocumentedDefaults) {
  const Options options = parse_options(Arguments{"--data", "my data"});
  EXPECT_EQ(options.data, "my data");
  EXPECT_EQ(options.epochs, 2);
  EXPECT_EQ(options.batch_size, 64);
  EXPECT_EQ(options.optimizer, OptimizerKind::AdamW);
  EXPECT_EQ(options.learning_rate, 0.001);
  EXPECT_EQ(options.seed, 0U);
}

TEST(Options, ReadsEveryOptionInBothForms) {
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

TEST(Options, NamesWhatIsWrong) {
  const struct {
    Arguments arguments;
    const char* message;
  } cases[] = {
      {{}, "--data is required"},
      {{"--data"}, "--data needs a value"},
      {{"--epoch", "1"}, "unknown option '--epoch'"},
      {{"--model", "cnn"}, "--model must be mlp, not 'cnn'"},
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

TEST(Placement, IsOneRankWithoutALauncher) {
  const Placement placement = place({{"MUSTER_AGENT", "@agent"}});
  EXPECT_EQ(placement.rank, 0);
  EXPECT_EQ(placement.world_size, 1);
  EXPECT_EQ(placement.agent_socket, "@agent");
}

TEST(Placement, ReadsTheLaunchersVariables) {
  const Placement placement =
      place({{"RANK", "2"}, {"WORLD_SIZE", "3"}, {"MASTER_ADDR", "::1"}, {"MASTER_PORT", "41873"}});
  EXPECT_EQ(placement.rank, 2);
  EXPECT_EQ(placement.world_size, 3);
  EXPECT_EQ(placement.master_host, "::1");
  EXPECT_EQ(placement.master_port, 41873);
}

TEST(Placement, RefusesAnIncompleteOrImpossibleJob) {
  const std::string unset =
      " is not set; set all of RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, or none to run alone";
  const struct {
    Variables variables;
    std::string message;
  } cases[] = {
      {{{"RANK", "0"}}, "WORLD_SIZE" + unset},
      {{{"WORLD_SIZE", "2"}}, "RANK" + unset},
      {{{"RANK", "1"}, {"WORLD_SIZE", "2"}}, "MASTER_ADDR" + unset},
      {{{"RANK", "2"}, {"WORLD_SIZE", "2"}}, "RANK must be a whole number from 0 to 1, not '2'"},
      {{{"RANK", "1"}, {"WORLD_SIZE", "2"}, {"MASTER_ADDR", "::1"}, {"MASTER_PORT", "65536"}},
       "MASTER_PORT must be a whole number from 1 to 65535, not '65536'"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(error_of<UsageError>([&] { place(c.variables); }), c.message);
  }
}

}  // namespace
}  // namespace muster::runtime
