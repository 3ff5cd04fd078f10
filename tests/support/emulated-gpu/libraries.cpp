// As much of cuDNN as convolution and batch normalization need. Like kernels, they compute nothing.
#include <cstddef>
#include <cstdint>

namespace {

// From cudnn_graph.h, which only some installations of PyTorch have.
constexpr int kSuccess = 0;
constexpr int kTypeInt64 = 3;
constexpr int kAttributeHeuristicResults = 202;
constexpr int kAttributeEngineOfConfiguration = 300;

// Nothing is kept behind a handle or a descriptor, so one address does for all.
int give_handle(void** handle) {
  static char anything;
  *handle = &anything;
  return kSuccess;
}

int need_no_memory(std::size_t* bytes) {
  *bytes = 0;
  return kSuccess;
}

}  // namespace

extern "C" {

int cudnnCreate(void** handle) { return give_handle(handle); }
int cudnnCreateTensorDescriptor(void** descriptor) { return give_handle(descriptor); }
int cudnnBackendCreateDescriptor(int /*type*/, void** descriptor) {
  return give_handle(descriptor);
}

// Each operation has one engine, which has no knobs, no notes and no workspace.
int cudnnBackendGetAttribute(void* /*descriptor*/, int name, int type, std::int64_t room,
                             std::int64_t* count, void* values) {
  const bool is_engine =
      name == kAttributeHeuristicResults || name == kAttributeEngineOfConfiguration;
  if (count != nullptr) *count = is_engine || type == kTypeInt64 ? 1 : 0;
  if (type == kTypeInt64 && room > 0) *static_cast<std::int64_t*>(values) = 0;
  return kSuccess;
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void*, int, int, void*, void*, void*,
                                                             void*, void*, std::size_t* bytes) {
  return need_no_memory(bytes);
}
int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void*, int, int, void*, void*, void*, void*,
                                                      void*, void*, void*, std::size_t* bytes) {
  return need_no_memory(bytes);
}
int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void*, int, int, void*, void*,
                                                         std::size_t* bytes) {
  return need_no_memory(bytes);
}

int cudnnSetStream() { return kSuccess; }
int cudnnSetTensorNdDescriptor() { return kSuccess; }
int cudnnDestroyTensorDescriptor() { return kSuccess; }
int cudnnBackendSetAttribute() { return kSuccess; }
int cudnnBackendFinalize() { return kSuccess; }
int cudnnBackendExecute() { return kSuccess; }
int cudnnBackendDestroyDescriptor() { return kSuccess; }
int cudnnBatchNormalizationForwardTrainingEx() { return kSuccess; }
int cudnnBatchNormalizationForwardInference() { return kSuccess; }
int cudnnBatchNormalizationBackwardEx() { return kSuccess; }
}
