#include "worker/devices/gpu_health.h"

#include <gtest/gtest.h>

#include "support/temporary_folder.h"
#include "worker/devices/amd_smi.h"

namespace muster {
namespace {

// An environment whose only program is `name`.
Environment with_tool(const TemporaryFolder& folder, const char* name, const std::string& script) {
  fs::permissions(folder.write(name, "#!/bin/sh\n" + script), fs::perms::owner_all);
  return {{"PATH", folder.path()}};
}

TEST(GpuHealth, OnlyAFatalStateOfTheJobsOwnGpuCounts) {
  const std::string first = "echo '0, GPU-aa, H100, P0, 0, No, No, None'\n";
  const auto second = [&](const std::string& rest) {
    return first + "echo '1, GPU-bb, " + rest + "'";
  };
  const std::string old_driver = R"(case $1 in *recovery*)
    echo 'Field "gpu_recovery_action" is not a valid field to query.'; exit 2;; esac
  )";
  const auto loses = [](const std::string& index) {
    return formatted(R"(case $4 in ""|{})
      echo 'Unable to determine the device handle for GPU0000:C2:00.0: Unknown Error'; exit 255;;
      *) echo "$4, GPU-bb, H100, P0, 0";; esac)",
                     index);
  };
  const struct {
    const char* name;
    std::string script;
    const char* want;
    const char* id = "1";
  } cases[] = {
      {"healthy", second("H100, P0, 0, No, No, None"), ""},
      {"no ECC", second("H100, P8, [N/A], [N/A], [N/A], [N/A]"), ""},
      {"an error that was contained", second("H100, P0, 1, No, No, None"), ""},
      {"a remapping that can wait", second("H100, P0, 0, Yes, No, Drain and Reset"), ""},
      {"remapping failed", second("H100, P0, 0, No, Yes, None"),
       "GPU 1 (GPU-bb) has bad memory that could not be remapped"},
      {"reset", second("H100, P0, 0, No, No, Reset"), "GPU 1 (GPU-bb) needs a reset"},
      {"reset, by UUID", second("H100, [GPU requires reset], [N/A]"), "GPU GPU-b needs a reset",
       "GPU-b"},
      {"another's", second("H100, P0, 0, No, No, Reset"), "", "0"},
      {"CUDA may number them otherwise", second("T4, P0, 0, No, No, Reset"), ""},
      {"an old driver", old_driver + second("H100, P0, 2"),
       "GPU 1 (GPU-bb) has had 2 uncorrectable ECC errors since its driver was loaded"},
      {"lost", loses("1"), "GPU 1 does not answer its driver"},
      {"another's is lost", loses("0"), ""},
      {"off the bus", "exit 15", "GPU 1 has fallen off the bus"},
      {"no permission", "echo 'Unable to determine the device handle: Insufficient'; exit 4", ""},
      {"nonsense", "echo a, b, c, d, e", ""}};
  for (const auto& c : cases) {
    const TemporaryFolder folder;
    const Environment environment = with_tool(folder, "nvidia-smi", c.script);
    EXPECT_EQ(join(check_gpu_health(GpuMaker::Nvidia, environment, {c.id}).faults, "; "), c.want)
        << c.name;
  }
}

TEST(GpuHealth, AMissingToolSaysNothingAndABrokenDriverIsQuoted) {
  const TemporaryFolder folder;
  const GpuHealth missing = check_gpu_health(GpuMaker::Nvidia, {{"PATH", folder.path()}}, {"0"});
  EXPECT_TRUE(!missing.has_answered && missing.faults.empty() && missing.driver_error.empty());
  const GpuHealth broken = check_gpu_health(
      GpuMaker::Nvidia, with_tool(folder, "nvidia-smi", "echo mismatch; exit 18"), {"0"});
  EXPECT_TRUE(broken.faults.empty());
  EXPECT_EQ(broken.driver_error, "nvidia-smi exited with code 18: mismatch");
}

TEST(AmdGpus, SlurmsVariablesAloneDoNotShowTheMaker) {
  const TemporaryFolder root;
  Environment environment{
      {"PATH", root.path()}, {"CUDA_VISIBLE_DEVICES", "1"}, {"ROCR_VISIBLE_DEVICES", "1"}};
  EXPECT_EQ(gpu_maker(environment, root.path()), GpuMaker::Nvidia);
  root.write("dev/kfd", "");
  EXPECT_EQ(gpu_maker(environment, root.path()), GpuMaker::Amd);
  // Graphics in the CPU, and no ROCm.
  EXPECT_EQ(gpu_maker({{"PATH", root.path()}}, root.path()), GpuMaker::Nvidia);
  root.write("opt/rocm/bin/amd-smi", "");
  EXPECT_EQ(gpu_maker({{"PATH", root.path()}}, root.path()), GpuMaker::Amd);
  root.write("dev/nvidiactl", "");
  EXPECT_EQ(gpu_maker(environment, root.path()), GpuMaker::Nvidia);
}

TEST(AmdGpus, AreNumberedInTheDriversOrderWithoutThoseThatAreKeptFromUs) {
  const TemporaryFolder root;
  const Environment environment = with_tool(root, "amd-smi", R"(echo 'WARNING: not in render'
    echo '[{"gpu": 0, "uuid": "a", "node_id": 4}, {"gpu": 1, "uuid": "b", "node_id": 2},
           {"gpu": 2, "uuid": "c", "node_id": 3, "partition_id": 1}]')");
  const fs::path nodes = "sys/class/kfd/kfd/topology/nodes";
  root.write(nodes / "2/properties", "drm_render_minor 128\n");
  root.write(nodes / "3/properties", "drm_render_minor 129\nunique_id 0\n");
  root.write(nodes / "4/properties", "drm_render_minor 130\nunique_id 18446744073709551614\n");
  root.write("dev/dri/renderD129", "");
  root.write("dev/dri/renderD130", "");
  Strings listed;
  for (const Gpu& gpu : list_amd_gpus(environment, root.path()))
    listed.push_back(gpu.id + " " + gpu.uuid);
  EXPECT_EQ(listed, (Strings{"0 c/1", "1 GPU-fffffffffffffffe"}));
}

}  // namespace
}  // namespace muster
