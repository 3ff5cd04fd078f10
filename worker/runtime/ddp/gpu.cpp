#include "ddp/gpu.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string_view>

#include "base/usage.h"
#include "ddp/gpu_signs.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

// Returns the cause if it fails.
std::string load_cuda() {
  if (c10::impl::hasDeviceGuardImpl(c10::kCUDA)) return {};
  // It lies beside the half that is loaded. By name, the loader would look only where the program
  // says.
  fs::path folder;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        const fs::path path = library->dlpi_name;
        if (path.filename() == "libtorch_cpu.so")
          *static_cast<fs::path*>(found) = path.parent_path();
        return 0;
      },
      &folder);
  if (dlopen((folder / "libtorch_cuda.so").c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr) return {};
  return dlerror();
}

int count_gpus() { return c10::impl::getDeviceGuardImpl(c10::kCUDA)->deviceCount(); }

std::string why_expect_gpus() { return sign_of_gpus(std::getenv("CUDA_VISIBLE_DEVICES")); }

// PyTorch looks for CUDA once, perhaps in a manual_seed() that comes before the Job.
[[maybe_unused]] const bool is_loaded_before_main = [] {
  const char* device = std::getenv("MUSTER_DEVICE");
  const bool is_likely = device != nullptr && *device != 0
                             ? std::string_view(device).starts_with("cuda")
                             : !why_expect_gpus().empty();
  return is_likely && load_cuda().empty();
}();

// Empty if each of the node's ranks can have a GPU.
std::string why_no_gpu_for_each(int ranks, const std::string& sign) {
  if (const std::string cause = load_cuda(); !cause.empty()) {
    return sign + ", but this LibTorch has no CUDA (" + cause + "). Link one that has";
  }
  const int gpus = count_gpus();
  if (gpus == 0) return sign + ", but CUDA finds no GPU. Check the driver with nvidia-smi";
  if (gpus >= ranks) return {};
  return "this node has " + std::to_string(ranks) + " ranks and only " + std::to_string(gpus) +
         (gpus == 1 ? " GPU" : " GPUs") + ". Start fewer ranks, share with MUSTER_DEVICE=cuda:0";
}

c10::Device best_device(const Placement& placement) {
  const std::string sign = why_expect_gpus();
  if (sign.empty()) return c10::kCPU;
  const std::string cause = why_no_gpu_for_each(placement.local_world_size, sign);
  if (cause.empty()) return c10::kCUDA;
  if (placement.local_rank == 0) {
    std::cerr << "muster: using the CPU: " + cause + ", or choose the CPU with MUSTER_DEVICE=cpu\n";
  }
  return c10::kCPU;
}

c10::Device default_device(const Placement& placement) {
  if (placement.device.empty()) return best_device(placement);
  try {
    return c10::Device(placement.device);
  } catch (const c10::Error&) {
    throw UsageError("MUSTER_DEVICE must be cpu, cuda or cuda:N, not '" + placement.device + "'");
  }
}

}  // namespace

// The agent knows these errors by PyTorch's words for them.
c10::Device choose_device(const std::optional<c10::Device>& wanted, const Placement& placement) {
  c10::Device device = wanted ? *wanted : default_device(placement);
  if (device.is_cpu()) return c10::kCPU;
  if (!device.is_cuda()) throw UsageError("the device must be cpu or cuda, not " + device.str());
  if (!device.has_index()) device.set_index(static_cast<c10::DeviceIndex>(placement.local_rank));

  const std::string cannot = "cannot use " + device.str() + ": ";
  const std::string way_out = ", or train on the CPU with `gpusPerRank: 0`";
  if (const std::string cause = load_cuda(); !cause.empty()) {
    throw std::runtime_error(cannot + "LibTorch is not compiled with CUDA enabled (" + cause +
                             "); use one that is" + way_out);
  }
  if (!at::detail::getCUDAHooks().hasCUDART()) {
    throw std::runtime_error(
        cannot + "LibTorch was used before CUDA was loaded; construct the muster::Job first");
  }
  const int gpus = count_gpus();
  if (device.index() >= gpus) {
    const std::string cause = gpus == 0 ? "No CUDA GPUs are available"
                                        : "invalid device ordinal, of " + std::to_string(gpus);
    throw std::runtime_error(cannot + cause + "; check nvidia-smi and CUDA_VISIBLE_DEVICES" +
                             way_out);
  }
  c10::impl::getDeviceGuardImpl(c10::kCUDA)->setDevice(device);
  return device;
}

const NcclPlugin* load_nccl_plugin(std::string& why_not) {
  void* library = dlopen("libmuster-nccl.so", RTLD_NOW);
  void* plugin = library != nullptr ? dlsym(library, kNcclPluginSymbol) : nullptr;
  if (plugin == nullptr) why_not = dlerror();
  return static_cast<const NcclPlugin*>(plugin);
}

}  // namespace muster::runtime
