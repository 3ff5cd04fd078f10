// The CUDA runtime, on the host's memory. Copies are real and ordered; kernels take their place in
// a stream and compute nothing. torch.cuda._sleep() takes its time, so it stands for a slow or hung
// kernel.
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <memory>
#include <sstream>
#include <vector>

#include "stream.h"

namespace {
constexpr size_t kMemory = size_t{80} << 30;
constexpr double kCyclesPerMicrosecond = 1000;
struct Block {
  size_t size;
  int device;
};                                    // Device -1 is pinned memory of the host.
using Moment = std::atomic<int64_t>;  // In nanoseconds, or 0 until the stream has come to it.
struct Event {
  std::mutex mutex;
  std::shared_ptr<Moment> reached = std::make_shared<Moment>(1);
};
struct State {
  std::mutex mutex;
  std::map<const char*, Block> blocks;
  std::vector<Stream*> streams;
  Stream defaults[16];
};
State& state() {
  static auto* one = new State;
  return *one;
}
const void* spin_kernel;
thread_local int current;
thread_local struct {
  dim3 grid, block;
  size_t shared;
  void* stream;
} launch;

std::vector<int> visible() {
  const char* text = getenv("CUDA_VISIBLE_DEVICES");
  std::vector<int> devices;
  std::istringstream list(text ? text : "0,1,2,3");
  for (std::string item; getline(list, item, ',');) devices.push_back(atoi(item.c_str()));
  return devices;
}
const Block* block_of(const void* pointer) {
  std::lock_guard lock(state().mutex);
  auto after = state().blocks.upper_bound(static_cast<const char*>(pointer));
  if (after == state().blocks.begin()) return nullptr;
  auto& [start, block] = *--after;
  return pointer < start + block.size ? &block : nullptr;
}
cudaError_t allocate(void** out, size_t size, int device) {
  if (size > kMemory) return cudaErrorMemoryAllocation;
  *out = mmap(nullptr, size + 1, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  std::lock_guard lock(state().mutex);
  state().blocks[static_cast<char*>(*out)] = {size + 1, device};
  return cudaSuccess;
}
auto moment_of(cudaEvent_t handle) {
  auto* event = reinterpret_cast<Event*>(handle);
  std::lock_guard lock(event->mutex);
  return event->reached;
}
template <class T, class V>
cudaError_t give(T* out, V value) {
  if (out) *out = (T)value;
  return cudaSuccess;
}
}  // namespace

Stream& stream_of(cudaStream_t handle) {
  return reinterpret_cast<uintptr_t>(handle) < 3 ? state().defaults[current]
                                                 : *reinterpret_cast<Stream*>(handle);
}
int physical_device() { return visible().at(current); }

extern "C" {
cudaError_t cudaGetDeviceCount(int* count) {
  return (*count = visible().size()) ? cudaSuccess : cudaErrorNoDevice;
}
cudaError_t cudaGetDevice(int* device) { return give(device, current); }
cudaError_t cudaSetDevice(int device) {
  return size_t(device) < visible().size() ? give(&current, device) : cudaErrorInvalidDevice;
}
cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) { return give(value, 1024); }
cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return give(can, 0); }
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* most) {
  return give(least, 0), give(most, -5);
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* p, int device) {
  *p = {};
  strcpy(p->name, "Emulated GPU");
  p->uuid.bytes[15] = p->pciBusID = visible().at(device) + 1;
  p->major = 9, p->warpSize = 32, p->multiProcessorCount = 132, p->totalGlobalMem = kMemory;
  p->maxThreadsPerBlock = p->maxThreadsDim[0] = p->maxThreadsDim[1] = 1024,
  p->maxThreadsDim[2] = 64;
  p->maxGridSize[0] = INT32_MAX, p->maxGridSize[1] = p->maxGridSize[2] = 65535;
  p->maxThreadsPerMultiProcessor = 2048, p->maxBlocksPerMultiProcessor = 32;
  p->regsPerBlock = p->regsPerMultiprocessor = 65536;
  p->sharedMemPerBlock = 49152, p->sharedMemPerBlockOptin = p->sharedMemPerMultiprocessor = 232448;
  return cudaSuccess;
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* a, const void*) {
  *a = {};
  a->maxThreadsPerBlock = 1024, a->numRegs = 32, a->ptxVersion = a->binaryVersion = 90;
  return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* n, const void*, int, size_t,
                                                                   unsigned) {
  return give(n, 2);
}

cudaError_t cudaMalloc(void** out, size_t size) { return allocate(out, size, current); }
cudaError_t cudaHostAlloc(void** out, size_t size, unsigned) { return allocate(out, size, -1); }
cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }
cudaError_t cudaFree(void* pointer) {
  cudaDeviceSynchronize();
  std::lock_guard lock(state().mutex);
  if (auto block = state().blocks.extract(static_cast<char*>(pointer)))
    munmap(pointer, block.mapped().size);
  return cudaSuccess;
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return give(free, kMemory), give(total, kMemory);
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* a, const void* pointer) {
  const Block* block = block_of(pointer);
  *a = {};
  a->type = !block              ? cudaMemoryTypeUnregistered
            : block->device < 0 ? cudaMemoryTypeHost
                                : cudaMemoryTypeDevice;
  a->device = block ? std::max(block->device, 0) : 0;
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind,
                            cudaStream_t handle) {
  Stream& stream = stream_of(handle);
  if (block_of(from))
    stream.push_quick([=] { memmove(to, from, size); });
  else
    stream.push_quick([=, staged = std::string(static_cast<const char*>(from), size)] {
      memcpy(to, staged.data(), size);
    });
  if (!block_of(to)) stream.synchronize();  // A copy to pageable memory waits.
  return cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, size, kind, nullptr), cudaStreamSynchronize(nullptr);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  stream_of(stream).push_quick([=] { memset(to, value, size); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* out, unsigned, int) {
  std::lock_guard lock(state().mutex);
  return give(out, state().streams.emplace_back(new Stream));
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* out, unsigned) {
  return cudaStreamCreateWithPriority(out, 0, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t* out) { return cudaStreamCreateWithPriority(out, 0, 0); }
cudaError_t cudaStreamGetPriority(cudaStream_t, int* priority) { return give(priority, 0); }
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return stream_of(stream).idle() ? cudaSuccess : cudaErrorNotReady;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return stream_of(stream).synchronize(), cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return give(status, 0);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t, cudaStreamCaptureStatus* status,
                                     unsigned long long*, cudaGraph_t*, const cudaGraphNode_t**,
                                     const cudaGraphEdgeData**, size_t*) {
  return give(status, 0);
}
cudaError_t cudaDeviceSynchronize() {
  std::unique_lock lock(state().mutex);
  const auto streams = state().streams;
  lock.unlock();
  for (Stream* stream : streams) stream->synchronize();
  return cudaStreamSynchronize(nullptr);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* out, unsigned) { return give(out, new Event); }
cudaError_t cudaEventCreate(cudaEvent_t* out) { return give(out, new Event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return delete reinterpret_cast<Event*>(event), cudaSuccess;
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}
cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream) {
  auto reached = std::make_shared<Moment>(0);
  stream_of(stream).push_quick(
      [=] { *reached = std::chrono::steady_clock::now().time_since_epoch().count(); });
  auto* event = reinterpret_cast<Event*>(handle);
  std::lock_guard lock(event->mutex);
  event->reached = reached;
  return cudaSuccess;
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return *moment_of(event) ? cudaSuccess : cudaErrorNotReady;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait_until([r = moment_of(event)] { return r->load(); }), cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) {
  const int64_t begin = *moment_of(from), end = *moment_of(to);
  return begin && end ? give(milliseconds, (end - begin) / 1e6) : cudaErrorNotReady;
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  if (auto reached = moment_of(event); !*reached)
    stream_of(stream).push([=] { wait_until([&] { return reached->load(); }); });
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3, dim3, void** arguments, size_t,
                             cudaStream_t stream) {
  if (kernel != spin_kernel) return stream_of(stream).push_quick([] {}), cudaSuccess;
  const std::chrono::duration<double, std::micro> time(*static_cast<int64_t*>(arguments[0]) /
                                                       kCyclesPerMicrosecond);
  return stream_of(stream).push([=] { std::this_thread::sleep_for(time); }), cudaSuccess;
}
cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  return give(kernel, function);
}
void __cudaRegisterFunction(void**, const char* function, char*, const char* name) {
  if (strstr(name, "spin_kernel")) spin_kernel = function;
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void* stream) {
  return launch = {grid, block, shared, stream}, 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void** stream) {
  *grid = launch.grid, *block = launch.block, *shared = launch.shared, *stream = launch.stream;
  return cudaSuccess;
}

// The little that PyTorch asks of the driver and of cuBLAS, besides success.
int cuDevicePrimaryCtxGetState(int, unsigned* flags, int* active) {
  return give(flags, 0), give(active, 1);
}
int cuCtxGetCurrent(void** context) { return give(context, &current); }
int cublasCreate_v2(void** handle) { return give(handle, new char); }
int cublasLtCreate(void** handle) { return give(handle, new char); }
int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void*,
                                   int* found) {
  return give(found, 1);
}
cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* found) {
  return give(
             function, +[] { return 0; }),
         give(found, cudaDriverEntryPointSuccess);
}
}
