// Each program compiles this file for itself. All get the backends' definitions; muster-agent gets
// their workers too, and the others their controller halves, which need YAML and TLS.
#include <algorithm>
#include <array>

#include "jobspec/api/backend_definition.h"
#ifdef MUSTER_AGENT
#include "backends/backend_worker.h"
#else
#include "backends/backend.h"
#endif

// For a program that is built with a backend from outside this folder.
#ifndef MUSTER_EXTRA_BACKENDS
#define MUSTER_EXTRA_BACKENDS
#endif

// One line for each backend, in the order of their sections in a spec. The first is the default.
#define MUSTER_BACKENDS      \
  MUSTER_BACKEND(local)      \
  MUSTER_BACKEND(slurm)      \
  MUSTER_BACKEND(kubernetes) \
  MUSTER_BACKEND(ssh)        \
  MUSTER_BACKEND(hosts)      \
  MUSTER_EXTRA_BACKENDS

namespace muster {

class Backend;
class BackendWorker;
struct BackendContext;

// The three functions that a backend's folder defines.
#define MUSTER_BACKEND(name)                    \
  const BackendDefinition& name##_definition(); \
  BackendWorker& name##_worker();               \
  std::unique_ptr<Backend> make_##name##_backend(const BackendContext&);
MUSTER_BACKENDS
#undef MUSTER_BACKEND

const std::vector<BackendKind>& registered_backends() {
#define MUSTER_BACKEND(name) BackendKind(name##_definition()),
  static const std::vector<BackendKind> all{MUSTER_BACKENDS};
#undef MUSTER_BACKEND
  return all;
}

namespace {

std::size_t index_of(BackendKind kind) {
  return std::ranges::find(registered_backends(), kind) - registered_backends().begin();
}

}  // namespace

#ifdef MUSTER_AGENT

BackendWorker& worker_of(BackendKind kind) {
#define MUSTER_BACKEND(name) &name##_worker,
  return std::array{MUSTER_BACKENDS}.at(index_of(kind))();
}

const AgentPlatform& agent_platform_of(BackendKind kind) { return worker_of(kind); }

#else

std::unique_ptr<Backend> make_backend(BackendKind kind, const BackendContext& context) {
#define MUSTER_BACKEND(name) &make_##name##_backend,
  return std::array{MUSTER_BACKENDS}.at(index_of(kind))(context);
}

#endif

}  // namespace muster
