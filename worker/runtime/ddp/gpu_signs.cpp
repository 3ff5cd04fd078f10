#include "ddp/gpu_signs.h"

#include <fstream>
#include <string_view>
#include <system_error>

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

bool is_nvidia_gpu(const fs::path& device) {
  constexpr std::string_view kNvidia = "0x10de", kDisplayClass = "0x03";
  return first_word(device / "vendor") == kNvidia &&
         first_word(device / "class").starts_with(kDisplayClass);
}

}  // namespace

std::string sign_of_gpus(const char* visible, const fs::path& root) {
  if (visible != nullptr) {
    const std::string list = visible;
    // The last is how some versions of Slurm say that the job asked for none.
    const bool hides_all = list.empty() || list.starts_with('-') || list == "NoDevFiles";
    return hides_all ? "" : "CUDA_VISIBLE_DEVICES is " + list;
  }
  std::error_code ignored;
  for (const std::string device : {"dev/nvidiactl", "dev/dxg"}) {
    if (fs::exists(root / device, ignored)) return "this machine has /" + device;
  }
  // A driver that failed to load leaves only this.
  for (const auto& device : fs::directory_iterator(root / "sys/bus/pci/devices", ignored)) {
    if (is_nvidia_gpu(device)) {
      return "PCI device " + device.path().filename().string() + " is an NVIDIA GPU";
    }
  }
  return {};
}

}  // namespace muster::runtime
