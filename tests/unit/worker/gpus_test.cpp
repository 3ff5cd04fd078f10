#include "worker/devices/gpus.h"

#include <gtest/gtest.h>

#include "support/temporary_folder.h"

namespace muster {
namespace {

// An environment whose only program is an nvidia-smi that runs `script`.
Environment with_nvidia_smi(const TemporaryFolder& folder, const std::string& script) {
  fs::permissions(folder.write("nvidia-smi", "#!/bin/sh\n" + script), fs::perms::owner_all);
  return {{"PATH", folder.path()}};
}

TEST(Gpus, MigDevicesReplaceTheirGpu) {
  const GpuPool pool{.gpus = parse_gpu_listing(R"(GPU 0: NVIDIA A100 (rev 2) (UUID: GPU-aa)
GPU 1: NVIDIA A100 (UUID: GPU-bb)
  MIG 3g.20gb     Device  0: (UUID: MIG-b0)
  MIG 1g.5gb      Device  1: (UUID: MIG-b1)
GPU 2: NVIDIA A100 (UUID: GPU-cc)
  MIG 7g.40gb Device 0: (UUID: MIG-GPU-cc/0/0)
GPU 10: NVIDIA T4 (UUID: GPU-dd)
)")};
  ASSERT_EQ(pool.ids(), (Strings{"0", "MIG-b0", "MIG-b1", "MIG-GPU-cc/0/0", "10"}));
  EXPECT_EQ(pool.gpus[0].uuid, "GPU-aa");
  EXPECT_TRUE(parse_gpu_listing("No devices found.\n").empty());
}

TEST(Gpus, TheVariableIsReadAsCudaReadsIt) {
  const TemporaryFolder folder;
  Environment environment = with_nvidia_smi(
      folder, "echo 'GPU 0: T4 (UUID: GPU-aaaa)'; echo 'GPU 1: T4 (UUID: GPU-bbbb)'");
  EXPECT_EQ(find_gpus(environment).ids(), (Strings{"0", "1"}));
  const struct {
    const char *variable, *want;
  } cases[] = {{"1, 0", "1,0"}, {"", ""},     {"NoDevFiles", ""},
               {"0,-1,1", "0"}, {"0,0", "0"}, {"GPU-bb,1,MIG-x", "GPU-bb,MIG-x"}};
  for (const auto& c : cases) {
    environment["CUDA_VISIBLE_DEVICES"] = c.variable;
    EXPECT_EQ(join(find_gpus(environment, Identify::Yes).ids(), ","), c.want) << c.variable;
  }
}

TEST(Gpus, ABrokenDriverMeansNoGpusAndSaysWhy) {
  const TemporaryFolder folder;
  const Environment environment = with_nvidia_smi(folder, "echo 'version mismatch'; exit 18");
  EXPECT_TRUE(find_gpus(environment).gpus.empty());
  EXPECT_EQ(find_gpus(environment).origin, "nvidia-smi exited with code 18: version mismatch");
  EXPECT_EQ(find_gpus(environment).fault, find_gpus(environment).origin);
  EXPECT_TRUE(gpu_users(environment).empty());
}

TEST(Gpus, AGpuShowsWithoutNvidiaSmi) {
  const TemporaryFolder root;
  const fs::path device = "sys/bus/pci/devices/0000:3b:00.0";
  EXPECT_EQ(sign_of_gpu(root.path()), "");
  root.write(device / "vendor", "0x10de\n");
  root.write(device / "class", "0x068000\n");
  EXPECT_EQ(sign_of_gpu(root.path()), "");
  root.write(device / "class", "0x030200\n");
  EXPECT_EQ(sign_of_gpu(root.path()), "the GPU at 0000:3b:00.0 has no driver");
  root.write(device / "driver", "");
  EXPECT_EQ(sign_of_gpu(root.path()), "");
  root.write("dev/nvidiactl", "");
  EXPECT_EQ(sign_of_gpu(root.path()), "there is a /dev/nvidiactl");
}

TEST(Gpus, UsersAreListedByUuid) {
  const TemporaryFolder folder;
  EXPECT_EQ(gpu_users(with_nvidia_smi(folder, "echo 'GPU-aa, 7, python'; echo 'GPU-aa, 8, Xorg'")),
            (std::map<std::string, Strings>{{"GPU-aa", {"python (pid 7)", "Xorg (pid 8)"}}}));
}

}  // namespace
}  // namespace muster
