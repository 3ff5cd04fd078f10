#include "ddp/gpu_signs.h"

#include <gtest/gtest.h>

#include <string>

#include "train/in_a_folder.h"

namespace muster::runtime {
namespace {

class GpuSigns : public InAFolder {
 protected:
  void plug_in(const std::string& address, const std::string& vendor, const std::string& kind) {
    write("sys/bus/pci/devices/" + address + "/vendor", vendor + "\n");
    write("sys/bus/pci/devices/" + address + "/class", kind + "\n");
  }
};

TEST_F(GpuSigns, AreAbsentOnAMachineWithOtherDevices) {
  EXPECT_EQ(sign_of_gpus(nullptr, folder_), "");
  plug_in("0000:00:02.0", "0x8086", "0x030000");
  plug_in("0000:07:00.0", "0x10de", "0x068000");
  EXPECT_EQ(sign_of_gpus(nullptr, folder_), "");
}

TEST_F(GpuSigns, IncludeACardWhoseDriverHasNotLoaded) {
  plug_in("0000:17:00.0", "0x10de", "0x030200");
  EXPECT_EQ(sign_of_gpus(nullptr, folder_), "PCI device 0000:17:00.0 is an NVIDIA GPU");
}

TEST_F(GpuSigns, GiveWayToWhatTheUserMadeVisible) {
  EXPECT_EQ(sign_of_gpus("2,3", folder_), "CUDA_VISIBLE_DEVICES is 2,3");
  write("dev/nvidiactl", "");
  EXPECT_EQ(sign_of_gpus(nullptr, folder_), "this machine has /dev/nvidiactl");
  for (const char* none : {"", "-1", "NoDevFiles"}) EXPECT_EQ(sign_of_gpus(none, folder_), "");
}

}  // namespace
}  // namespace muster::runtime
