#pragma once

#include <string>
#include <vector>

#include "common/os/environment.h"
#include "common/os/files.h"
#include "jobspec/plan/visible_gpus.h"

namespace muster {

struct Gpu {
  std::string id;  // as CUDA_VISIBLE_DEVICES names it, or AMD's ROCR_VISIBLE_DEVICES
  std::string
      uuid;  // the same under any of its names; the id, if the maker's tool does not know it

  // By its id, or the start of its UUID.
  [[nodiscard]] bool is_named(const std::string& name) const;
};

struct GpuPool {
  std::vector<Gpu> gpus;
  bool from_variable = false;
  std::string origin;  // for messages: where the list came from, or why it is empty
  // Why none can be listed on a machine that has a driver or a GPU. Empty if it has neither.
  std::string fault = {};
  GpuMaker maker = GpuMaker::Nvidia;

  [[nodiscard]] Strings ids() const;
  // Has `environment` mean by the ids what this list does.
  void fix_numbering(Environment& environment) const;
};

// NVIDIA's, unless the machine or its variables point to AMD's. It runs nothing.
GpuMaker gpu_maker(const Environment& environment, const fs::path& root = "/");

enum class Identify { No, Yes };
// The GPUs that the maker's variables leave, or with none set, those that its tool lists. It is
// slow to ask the tool, so a variable's entries get their UUIDs only on request.
GpuPool find_gpus(const Environment& environment, Identify identify = Identify::No);

// What shows, without nvidia-smi, that the machine at `root` has an NVIDIA GPU; or nothing.
std::string sign_of_gpu(const fs::path& root = "/");

// Whether there are device files of a GPU or another accelerator, of any make.
bool has_accelerator_files();

// Programs that hold each GPU now, by UUID: "python (pid 4711)".
std::map<std::string, Strings> gpu_users(const Environment& environment);

// The output of `nvidia-smi -L`. A GPU that is split into MIG devices gives way to them.
std::vector<Gpu> parse_gpu_listing(std::string_view listing);

}  // namespace muster
