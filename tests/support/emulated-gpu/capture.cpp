#include "capture.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "results.h"

namespace emulated_gpu {

struct Capture {
  unsigned long long id;
  cudaStreamCaptureMode mode;
  const Stream* origin;
  std::thread::id thread = std::this_thread::get_id();
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();  // Null once the capture has ended.
  bool invalidated = false;
};

namespace {

struct Captures {
  std::recursive_mutex mutex;
  std::map<const Stream*, CapturePoint> points;  // Of the streams that are capturing.
  unsigned long long begun = 0;
};

Captures& captures() {
  static auto* all = new Captures;
  return *all;
}

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

// The caller holds the lock.
CapturePoint* point_of(cudaStream_t stream) {
  const auto found = captures().points.find(&stream_of(stream));
  return found == captures().points.end() ? nullptr : &found->second;
}

// Empty if the stream is not capturing.
std::optional<cudaError_t> record(cudaStream_t stream, const Node& node) {
  const std::lock_guard lock(captures().mutex);
  CapturePoint* point = point_of(stream);
  if (!point) return std::nullopt;
  if (point->capture->invalidated) return cudaErrorStreamCaptureInvalidated;
  point->capture->graph->nodes.push_back(node);
  ++point->progress[&stream_of(stream)];
  return cudaSuccess;
}

// The rule is that of cudaThreadExchangeStreamCaptureMode's documentation.
bool restricts_this_thread(const Capture& capture) {
  if (thread_mode == cudaStreamCaptureModeRelaxed) return false;
  if (capture.thread == std::this_thread::get_id()) {
    return capture.mode != cudaStreamCaptureModeRelaxed;
  }
  return capture.mode == cudaStreamCaptureModeGlobal && thread_mode == cudaStreamCaptureModeGlobal;
}

cudaError_t forbid_during(bool (*applies)(const Capture&)) {
  const std::lock_guard lock(captures().mutex);
  cudaError_t error = cudaSuccess;
  for (const auto& [stream, point] : captures().points) {
    if (applies(*point.capture)) error = forbid(point, cudaErrorStreamCaptureUnsupported);
  }
  return error;
}

bool all_streams_joined(CapturePoint& end) {
  for (auto& [stream, point] : captures().points) {
    if (point.capture == end.capture && point.progress[stream] > end.progress[stream]) return false;
  }
  return true;
}

}  // namespace

cudaError_t launch(cudaStream_t stream, const Node& node) {
  if (const auto recorded = record(stream, node)) return *recorded;
  stream_of(stream).push(node());
  return cudaSuccess;
}

cudaError_t launch_quick(cudaStream_t stream, Work work) {
  if (is_capturing(stream)) return launch(stream, [work] { return work; });
  stream_of(stream).push_quick(std::move(work));
  return cudaSuccess;
}

bool is_capturing(cudaStream_t stream) { return capture_point(stream).has_value(); }

std::optional<CapturePoint> capture_point(cudaStream_t stream) {
  const std::lock_guard lock(captures().mutex);
  const CapturePoint* point = point_of(stream);
  return point ? std::optional(*point) : std::nullopt;
}

cudaError_t join_capture(cudaStream_t stream, const CapturePoint& point) {
  const std::lock_guard lock(captures().mutex);
  if (!point.capture->graph) return cudaErrorCapturedEvent;
  if (is_default_stream(stream)) return forbid(point, cudaErrorStreamCaptureImplicit);
  CapturePoint& own = captures().points.try_emplace(&stream_of(stream), point).first->second;
  if (own.capture != point.capture) return forbid(own, cudaErrorStreamCaptureMerge);
  for (const auto& [other, nodes] : point.progress) {
    own.progress[other] = std::max(own.progress[other], nodes);
  }
  return cudaSuccess;
}

cudaError_t check_unsafe_call() { return forbid_during(restricts_this_thread); }

cudaError_t check_stream_query(cudaStream_t stream) {
  const auto point = capture_point(stream);
  return point ? forbid(*point, cudaErrorStreamCaptureUnsupported) : check_unsafe_call();
}

cudaError_t check_device_query() {
  return forbid_during([](const Capture&) { return true; });
}

cudaError_t forbid(const CapturePoint& point, cudaError_t error) {
  const std::lock_guard lock(captures().mutex);
  point.capture->invalidated = true;
  return error;
}

extern "C" {

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const std::lock_guard lock(captures().mutex);
  if (is_default_stream(stream)) return result(cudaErrorStreamCaptureUnsupported);
  if (point_of(stream)) return result(cudaErrorIllegalState);
  const Stream* origin = &stream_of(stream);
  captures().points[origin].capture =
      std::make_shared<Capture>(Capture{.id = ++captures().begun, .mode = mode, .origin = origin});
  return result();
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* out) {
  const std::lock_guard lock(captures().mutex);
  *out = nullptr;
  CapturePoint* end = point_of(stream);
  if (!end) return result(cudaErrorIllegalState);
  const std::shared_ptr<Capture> capture = end->capture;
  if (capture->origin != &stream_of(stream)) return result(cudaErrorStreamCaptureUnmatched);
  if (capture->mode != cudaStreamCaptureModeRelaxed &&
      capture->thread != std::this_thread::get_id()) {
    return result(cudaErrorStreamCaptureWrongThread);
  }
  const bool joined = all_streams_joined(*end);
  std::erase_if(captures().points, [&](const auto& it) { return it.second.capture == capture; });
  std::unique_ptr<Graph> graph = std::move(capture->graph);
  if (capture->invalidated) return result(cudaErrorStreamCaptureInvalidated);
  if (!joined) return result(cudaErrorStreamCaptureUnjoined);
  return result(give(out, reinterpret_cast<cudaGraph_t>(graph.release())));
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edges, size_t* count) {
  const std::lock_guard lock(captures().mutex);
  const CapturePoint* point = point_of(stream);
  if (!point) return give(status, cudaStreamCaptureStatusNone);
  const Capture& capture = *point->capture;
  give(id, capture.id);
  give(graph, reinterpret_cast<cudaGraph_t>(capture.graph.get()));
  give(dependencies, nullptr);
  give(edges, nullptr);
  give(count, 0);
  return give(status, capture.invalidated ? cudaStreamCaptureStatusInvalidated
                                          : cudaStreamCaptureStatusActive);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status, nullptr, nullptr, nullptr, nullptr, nullptr);
}
}

}  // namespace emulated_gpu
