"""Captures and replays graphs, and makes each call that a capture forbids."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import torch

cuda = ctypes.CDLL(None)
GLOBAL, THREAD_LOCAL, RELAXED = range(3)
UNSUPPORTED, INVALIDATED, UNJOINED, CAPTURED_EVENT = 900, 901, 904, 907


def handle(thing):
    is_stream = isinstance(thing, torch.cuda.Stream)
    return ctypes.c_void_p(thing.cuda_stream if is_stream else thing.cuda_event)


def during_capture(call, mode=GLOBAL):
    """The error of `call`, and that of ending the capture."""
    assert cuda.cudaStreamBeginCapture(handle(stream), mode) == 0
    errors = call(), cuda.cudaStreamEndCapture(handle(stream), ctypes.byref(ctypes.c_void_p()))
    cuda.cudaGetLastError()
    return errors


def query_earlier_event(mode=GLOBAL):
    cuda.cudaThreadExchangeStreamCaptureMode(ctypes.byref(ctypes.c_int(mode)))
    return cuda.cudaEventQuery(handle(earlier))


def query_from_thread(mode=GLOBAL):
    with ThreadPoolExecutor() as thread:
        return thread.submit(query_earlier_event, mode).result()


def query_captured_event():
    captured = stream.record_event()
    return cuda.cudaEventQuery(handle(captured))


def leave_a_fork():
    side.wait_stream(stream)
    return cuda.cudaMemsetAsync(ctypes.c_void_p(last.data_ptr()), 0, 1, handle(side))


first, middle, last = (torch.tensor([number]).cuda() for number in (1, 2, 3))
stream, side = torch.cuda.Stream(), torch.cuda.Stream()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, stream=stream):
    middle.copy_(first)
    side.wait_stream(stream)
    with torch.cuda.stream(side):
        last.copy_(middle)
        torch.relu(last)
    stream.wait_stream(side)
assert last.item() == 3
for number in (7, 8):
    first.copy_(torch.tensor([number]))
    graph.replay()
    assert last.item() == number

earlier = side.record_event()
refused = (UNSUPPORTED, INVALIDATED)
assert during_capture(lambda: cuda.cudaStreamQuery(handle(stream)), RELAXED) == refused
assert during_capture(lambda: cuda.cudaStreamSynchronize(handle(stream))) == refused
assert during_capture(cuda.cudaDeviceSynchronize, RELAXED) == refused
assert during_capture(query_captured_event, RELAXED) == (CAPTURED_EVENT, INVALIDATED)
assert during_capture(query_earlier_event, THREAD_LOCAL) == refused
assert during_capture(query_earlier_event, RELAXED) == (0, 0)
assert during_capture(query_from_thread) == refused
assert during_capture(query_from_thread, THREAD_LOCAL) == (0, 0)
assert during_capture(lambda: query_from_thread(THREAD_LOCAL)) == (0, 0)
assert during_capture(lambda: query_from_thread(RELAXED)) == (0, 0)
assert during_capture(leave_a_fork) == (0, UNJOINED)
print("all checked")
