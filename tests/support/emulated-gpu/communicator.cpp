#include "communicator.h"

#include <dlfcn.h>
#include <strings.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <random>
#include <sstream>
#include <utility>

#include "devices.h"
#include "faults.h"
#include "waiting.h"

using std::string, std::to_string;

bool ncclComm::has(const string& name) const { return access(path(name).c_str(), F_OK) == 0; }

void ncclComm::post(const string& name, const string& data) const {
  std::ofstream(path(name + ".new"), std::ios::binary) << data;
  std::rename(path(name + ".new").c_str(), path(name).c_str());
}

void ncclComm::remove(const string& name) const { unlink(path(name).c_str()); }

void ncclComm::wait(const std::function<bool()>& holds) const {
  emulated_gpu::wait_until([&] { return aborted || holds(); });
}

void ncclComm::hang() const {
  wait([] { return false; });
}

string ncclComm::take(const string& name) const {
  wait([&] { return has(name); });
  return (std::ostringstream() << std::ifstream(path(name), std::ios::binary).rdbuf()).str();
}

emulated_gpu::Parts ncclComm::exchange(const string& name, const string& mine) const {
  post(name + "." + to_string(rank), mine);
  emulated_gpu::Parts all(size);
  for (int peer = 0; peer < size; ++peer) all[peer] = take(name + "." + to_string(peer));
  return all;
}

namespace emulated_gpu {
namespace {

std::mutex last_error_mutex;
char last_error[1024];

ncclResult_t nccl_failure(ncclResult_t result, const string& text) {
  const std::lock_guard lock(last_error_mutex);
  std::snprintf(last_error, sizeof last_error, "%s", text.c_str());
  const char* level = std::getenv("NCCL_DEBUG");
  if (level && (strcasecmp(level, "WARN") == 0 || strcasecmp(level, "INFO") == 0)) {
    std::printf("\nemulated:%d:%d [%d] communicator.cpp:%d NCCL WARN %s\n", getpid(), gettid(),
                current_device(), __LINE__, last_error);
  }
  return result;
}

ncclResult_t refuse_shared_devices(const Parts& devices) {
  for (size_t a = 0; a < devices.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      if (devices[a] != devices[b]) continue;
      return nccl_failure(ncclInvalidUsage, "Duplicate GPU detected : rank " + to_string(a) +
                                                " and rank " + to_string(b) +
                                                " both on CUDA device " + devices[a]);
    }
  }
  return ncclSuccess;
}

}  // namespace

ncclResult_t cuda_failure(cudaError_t error) {
  // The real runtime has the texts. Only a process that uses CUDA has loaded it.
  void* runtime =
      dlopen(("libcudart.so." + to_string(CUDART_VERSION / 1000)).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  const auto text =
      reinterpret_cast<const char* (*)(cudaError_t)>(dlsym(runtime, "cudaGetErrorString"));
  return nccl_failure(ncclUnhandledCudaError, string("Cuda failure '") + text(error) + "'");
}

ncclResult_t apply_faults(ncclComm& comm) {
  if (const cudaError_t error = device_error()) return cuda_failure(error);
  const NcclFault* fault = take_nccl_fault();
  if (!fault) return ncclSuccess;
  nccl_failure(fault->result, fault->last_error);
  if (!fault->asynchronous) return fault->result;
  comm.async_error = fault->result;
  return ncclSuccess;
}

extern "C" {

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char* ncclGetLastError(ncclComm_t) { return last_error; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::random_device random;
  *id = {};
  std::snprintf(id->internal, sizeof id->internal, "%s/%x%x", std::getenv("EMULATED_GPU_DIR"),
                random(), random());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* out, int size, ncclUniqueId id, int rank) {
  auto* comm = *out = new ncclComm{id.internal, rank, size};
  if (const ncclResult_t error = apply_faults(*comm)) return error;
  const char* host = std::getenv("NCCL_HOSTID");
  const string device = to_string(physical_device() + 1) + "000" + (host ? host : "");
  return refuse_shared_devices(comm->exchange("join", device));
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* out, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t*) {
  return ncclCommInitRank(out, size, id, rank);
}

ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t* out, ncclConfig_t*) {
  const string name = "split" + to_string(++parent->splits);
  const Parts parts = parent->exchange(name, to_string(color) + " " + to_string(key));
  int size = 0, rank = 0;
  for (int peer = 0; peer < parent->size; ++peer) {
    int their_color = -1, their_key = 0;
    std::istringstream(parts[peer]) >> their_color >> their_key;
    if (their_color != color) continue;
    ++size;
    if (std::pair(their_key, peer) < std::pair(key, parent->rank)) ++rank;
  }
  const string prefix = parent->path(name + "-" + to_string(color));
  *out = color < 0 ? nullptr : new ncclComm{prefix, rank, size};
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (comm) comm->aborted = true;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  if (comm) wait_until([&] { return comm->pending == 0 || device_error() != cudaSuccess; });
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) { return ncclCommFinalize(comm); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  *error = comm ? comm->async_error.load() : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* size) {
  *size = comm->size;
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  *rank = comm->rank;
  return ncclSuccess;
}
}

}  // namespace emulated_gpu
