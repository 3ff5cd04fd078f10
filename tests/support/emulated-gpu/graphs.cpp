// What is done with a graph once it is captured.
#include "graphs.h"

#include <thread>

#include "capture.h"
#include "results.h"

namespace emulated_gpu {
namespace {

// It is destroyed when its owner and all graphs have let go of it.
struct UserObject {
  std::shared_ptr<void> object;
  unsigned references;
};

Graph& graph_of(void* handle) { return *static_cast<Graph*>(handle); }

Work launch_all(const std::vector<Node>& nodes) {
  std::vector<Work> steps;
  steps.reserve(nodes.size());
  for (const Node& node : nodes) steps.push_back(node());
  return [steps = std::move(steps)] {
    for (const Work& step : steps) step();
  };
}

}  // namespace

extern "C" {

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return nodes ? result(cudaErrorNotSupported) : give(count, graph_of(graph).nodes.size());
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* out, cudaGraph_t graph, unsigned long long) {
  return give(out, reinterpret_cast<cudaGraphExec_t>(new Graph(graph_of(graph))));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* out, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(out, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return result(launch(stream, [nodes = graph_of(graph).nodes] { return launch_all(nodes); }));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete &graph_of(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  delete &graph_of(graph);
  return cudaSuccess;
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* out, void* object, cudaHostFn_t destroy,
                                 unsigned references, unsigned) {
  // CUDA destroys it on a thread of its own, so the destructor may take its creator's locks.
  const auto destroy_later = [destroy](void* it) { std::thread(destroy, it).detach(); };
  auto* created = new UserObject{{object, destroy_later}, references};
  return give(out, reinterpret_cast<cudaUserObject_t>(created));
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t handle, unsigned count) {
  auto* owned = reinterpret_cast<UserObject*>(handle);
  owned->references -= count;
  if (owned->references == 0) delete owned;
  return cudaSuccess;
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t handle, unsigned count,
                                      unsigned flags) {
  graph_of(graph).user_objects.push_back(reinterpret_cast<UserObject*>(handle)->object);
  return (flags & cudaGraphUserObjectMove) ? cudaUserObjectRelease(handle, count) : cudaSuccess;
}
}

}  // namespace emulated_gpu
