#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "capture.h"
#include "results.h"
#include "waiting.h"

namespace emulated_gpu {
namespace {

using Moment = std::atomic<std::int64_t>;  // In nanoseconds, or 0 until the stream has come to it.

// Where an event was last recorded. With neither field, it never was.
struct Mark {
  std::shared_ptr<Moment> moment;
  std::optional<CapturePoint> captured;

  bool reached() const { return !moment || *moment != 0; }
};

class Event {
 public:
  Mark mark() {
    const std::lock_guard lock(mutex_);
    return mark_;
  }
  void set(Mark mark) {
    const std::lock_guard lock(mutex_);
    mark_ = std::move(mark);
  }

 private:
  std::mutex mutex_;
  Mark mark_;
};

// A graph that records an event keeps it alive.
using SharedEvent = std::shared_ptr<Event>;

SharedEvent& event_of(cudaEvent_t handle) { return *reinterpret_cast<SharedEvent*>(handle); }

Work record(Event& event) {
  const auto moment = std::make_shared<Moment>(0);
  event.set({.moment = moment});
  return [moment] { *moment = std::chrono::steady_clock::now().time_since_epoch().count(); };
}

Work await(const Mark& mark) {
  return [mark] { wait_until([&] { return mark.reached(); }); };
}

cudaError_t check_query(const Mark& mark) {
  return mark.captured ? forbid(*mark.captured, cudaErrorCapturedEvent) : check_unsafe_call();
}

}  // namespace

extern "C" {

cudaError_t cudaEventCreate(cudaEvent_t* out) {
  return give(out, reinterpret_cast<cudaEvent_t>(new SharedEvent(std::make_shared<Event>())));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* out, unsigned) { return cudaEventCreate(out); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete &event_of(event);
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t handle, cudaStream_t stream, unsigned flags) {
  const SharedEvent& event = event_of(handle);
  const auto point = capture_point(stream);
  if (!point) return result(launch_quick(stream, record(*event)));
  if (flags & cudaEventRecordExternal) {
    return result(launch(stream, [event] { return record(*event); }));
  }
  event->set({.captured = point});
  return result();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const Mark mark = event_of(event)->mark();
  if (const cudaError_t error = check_query(mark)) return result(error);
  return result(mark.reached() ? cudaSuccess : cudaErrorNotReady);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const Mark mark = event_of(event)->mark();
  if (const cudaError_t error = check_query(mark)) return result(error);
  wait_for_device([&] { return mark.reached(); });
  return result();
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) {
  const Mark begin = event_of(from)->mark();
  const Mark end = event_of(to)->mark();
  for (const Mark& mark : {begin, end}) {
    if (const cudaError_t error = check_query(mark)) return result(error);
    if (!mark.moment) return result(cudaErrorInvalidResourceHandle);
    if (!mark.reached()) return result(cudaErrorNotReady);
  }
  return result(give(milliseconds, static_cast<float>(*end.moment - *begin.moment) / 1e6F));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t handle, unsigned flags) {
  const SharedEvent& event = event_of(handle);
  const Mark mark = event->mark();
  if (mark.captured) return result(join_capture(stream, *mark.captured));
  const auto point = capture_point(stream);
  if (point && (flags & cudaEventWaitExternal)) {
    return result(launch(stream, [event] { return await(event->mark()); }));
  }
  if (point && mark.moment) return result(forbid(*point, cudaErrorStreamCaptureIsolation));
  if (!mark.reached()) stream_of(stream).push(await(mark));
  return result();
}
}

}  // namespace emulated_gpu
