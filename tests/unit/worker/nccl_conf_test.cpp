#include "worker/devices/nccl_conf.h"

#include <gtest/gtest.h>

#include "support/temporary_folder.h"

namespace muster {
namespace {

TEST(NcclConf, IsReadAsNcclReadsIt) {
  const TemporaryFolder folder;
  const fs::path site = folder.write("site", "#OLD=1\nSITE==ib0\r\nno value\nSPACED = 1\nLAST=");
  folder.write("home/.nccl.conf", "HOMELY=1\n");
  folder.write("own", "OWN=1\n");
  const auto read = [&](const Environment& environment) {
    return join(variables_in_nccl_conf(environment, folder.path(), site), ",");
  };
  const std::string home = folder / "home";
  EXPECT_EQ(read({}), "SITE,SPACED ,LAST");
  EXPECT_EQ(read({{"HOME", home}, {"NCCL_CONF_FILE", ""}}), "HOMELY,SITE,SPACED ,LAST");
  EXPECT_EQ(read({{"HOME", home}, {"NCCL_CONF_FILE", "own"}}), "OWN,SITE,SPACED ,LAST");
  EXPECT_EQ(read({{"HOME", home}, {"NCCL_CONF_FILE", home}}), "SITE,SPACED ,LAST");
}

}  // namespace
}  // namespace muster
