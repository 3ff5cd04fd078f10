#pragma once

#include <filesystem>
#include <string>

namespace muster::runtime {

// Why this process should have a GPU, found without CUDA, which may be what is broken. Empty if it
// should not. `visible` is CUDA_VISIBLE_DEVICES, or null.
std::string sign_of_gpus(const char* visible, const std::filesystem::path& root = "/");

}  // namespace muster::runtime
