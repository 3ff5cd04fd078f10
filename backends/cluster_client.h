#pragma once

#include "common/doc/problem.h"
#include "common/http/message.h"
#include "jobspec/api/document.h"
#include "store/log_query.h"

namespace muster {

// What is unset comes from the user's own configuration.
struct ClusterOptions {
  std::optional<std::string> kubeconfig, context, name_space;

  [[nodiscard]] bool is_given() const { return kubeconfig || context || name_space; }
};

// What a job needs of its submitter, and may not hold itself.
struct Attachments {
  Environment environment;            // holds what `passEnv` names
  std::string shipment;               // from pack_shipment
  std::function<bool()> is_unwanted;  // asked during the upload
};

// A backend that keeps its own jobs and sweeps, so that they have no directory in a home. Its verbs
// mean what a Service's do, but its documents still hold their secrets.
class ClusterClient {
 public:
  virtual ~ClusterClient() = default;

  // What would keep it from running there. Fields are named as in a job.
  virtual Problems check(const Document& document) = 0;
  // If it throws, nothing is left on the cluster.
  virtual Document submit(Document document, const Attachments& attachments) = 0;
  // Whether the spec, of a job that it has, refers to a shipment.
  [[nodiscard]] virtual bool was_shipped(const JobSpec& spec) const = 0;
  virtual Document get(DocumentKind kind, const std::string& reference) = 0;
  virtual void each(DocumentKind kind, const std::function<void(Document)>& take) = 0;
  virtual Document cancel(DocumentKind kind, const std::string& reference, bool force) = 0;
  virtual void remove(DocumentKind kind, const std::string& id) = 0;
  virtual BodySource logs(DocumentKind kind, const std::string& reference,
                          const LogQuery& query) = 0;
  virtual BodySource events(DocumentKind kind, const std::string& reference, bool follow) = 0;
  virtual std::vector<ExcludedNode> excluded_nodes() = 0;
  virtual void forget_node(const std::string& name) = 0;
};

}  // namespace muster
