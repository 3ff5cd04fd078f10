// NCCL's communicator, over files in EMULATED_GPU_DIR.
#pragma once

#include <nccl.h>

#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace emulated_gpu {

using Parts = std::vector<std::string>;  // One from each rank.

// NCCL's error for one of CUDA's, whose text it keeps for ncclGetLastError.
ncclResult_t cuda_failure(cudaError_t error);

// The error of a call that an injected fault strikes. An asynchronous one goes to `comm` instead.
ncclResult_t apply_faults(ncclComm& comm);

}  // namespace emulated_gpu

struct ncclComm {
  std::string prefix;
  int rank, size;
  long issued = 0, splits = 0;
  std::atomic<long> done = 0, pending = 0;
  std::atomic<bool> aborted = false;
  std::atomic<ncclResult_t> async_error = ncclSuccess;
  std::map<int, long> sent, received;  // By peer.

  std::string path(const std::string& name) const { return prefix + "." + name; }
  bool has(const std::string& name) const;
  void post(const std::string& name, const std::string& data) const;
  void remove(const std::string& name) const;

  // These wait, until the communicator is aborted at the latest.
  void wait(const std::function<bool()>& holds) const;
  void hang() const;
  std::string take(const std::string& name) const;
  emulated_gpu::Parts exchange(const std::string& name, const std::string& mine) const;
};
