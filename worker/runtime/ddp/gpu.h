#pragma once

#include <c10/core/Device.h>

#include <optional>
#include <string>

#include "ddp/placement.h"
#include "nccl/plugin.h"

// LibTorch's CUDA half takes a second to load and gigabytes to ship, so nothing is linked to it.
namespace muster::runtime {

// Loads CUDA if the device is a GPU. Throws if it is one that cannot be used.
c10::Device choose_device(const std::optional<c10::Device>& wanted, const Placement& placement);

// Null if it was not built or cannot be loaded, and then `why_not` says so.
const NcclPlugin* load_nccl_plugin(std::string& why_not);

}  // namespace muster::runtime
