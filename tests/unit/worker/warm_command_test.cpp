#include "worker/agent/warm_command.h"

#include <gtest/gtest.h>

namespace muster {
namespace {

TEST(WarmCommand, OnlyAPythonThatLoadsTheProbeHasAStandby) {
  const struct {
    Strings command;
    const char* why_not;
  } rows[] = {{{"python", "train.py", "-I"}, ""},
              {{"/env/bin/python3.11", "-uO", "-X", "dev", "-Wignore", "train.py"}, ""},
              {{"python3", "-um", "package.train", "-E"}, ""},
              {{"python", "-c", "import torch"}, ""},
              {{"python", "-uI", "train.py"}, "Python is run with `-uI`"},
              {{"python", "-S", "train.py"}, "Python is run with `-S`"},
              {{"python", "-mtrain"}, "Python is run with `-mtrain`"},
              {{"python", "-"}, "Python is run with `-`"},
              {{"python", "-W", "train.py"}, "Python is given no script"},
              {{"python-wrapper", "a.py"}, "the command starts `python-wrapper`, and not Python"},
              {{"uv", "run", "train.py"}, "the command starts `uv`, and not Python"}};
  for (const auto& [command, why_not] : rows)
    EXPECT_EQ(why_no_standby({.command = command}, command), why_not) << join(command, " ");
}

TEST(WarmCommand, TheSpecCanRuleAStandbyOut) {
  const Strings command{"python", "train.py"};
  EXPECT_EQ(why_no_standby({.command = command, .launch = LaunchMode::Node}, command),
            "under `launch: node` the command starts the ranks");
  EXPECT_EQ(why_no_standby({.command = command, .probe = false}, command),
            "a standby needs the probe, which is off");
}

}  // namespace
}  // namespace muster
