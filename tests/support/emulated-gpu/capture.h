// Stream capture: work goes into a graph instead of running, and some calls are forbidden.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "graphs.h"
#include "stream.h"

namespace emulated_gpu {

// Each gives work to a stream, or to the graph that the stream is capturing.
cudaError_t launch(cudaStream_t stream, const Node& node);
cudaError_t launch_quick(cudaStream_t stream, Work work);  // For work that cannot block.

bool is_capturing(cudaStream_t stream);

struct Capture;
// How many nodes of each stream come before a point in a capture.
using Progress = std::map<const Stream*, size_t>;
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  Progress progress;
};

std::optional<CapturePoint> capture_point(cudaStream_t stream);
// Makes `stream` follow `point`, which draws it into that capture.
cudaError_t join_capture(cudaStream_t stream, const CapturePoint& point);

// Each returns the error for a call that a capture forbids, and then invalidates that capture.
cudaError_t check_unsafe_call();  // Which a thread's capture mode may allow.
cudaError_t check_stream_query(cudaStream_t stream);
cudaError_t check_device_query();
cudaError_t forbid(const CapturePoint& point, cudaError_t error);

}  // namespace emulated_gpu
