#include "jobspec/load/printed_document.h"

#include <algorithm>

#include "common/doc/problem.h"
#include "jobspec/api/sweep.h"

namespace muster {
namespace {

const std::string& sweep_of(const Value& job) {
  return job.get("metadata").get("labels").get(kSweepLabel).text;
}

void take_only_item(Value& list) {
  std::vector<Value> items = list.get("items").items;
  const std::vector<Value>& sweeps = list.get("sweeps").items;
  items.insert(items.end(), sweeps.begin(), sweeps.end());
  // A sweep stands for its trials.
  Strings ids;
  for (const Value& item : items) ids.push_back(item.get("status").get("id").text);
  std::erase_if(
      items, [&](const Value& it) { return !sweep_of(it).empty() && contains(ids, sweep_of(it)); });
  if (items.size() != 1) {
    throw InvalidDocument(
        {{"items", formatted("this is a list of {}", counted(std::ssize(items), "job")),
          "print one, as `kubectl get tj NAME -o yaml` and `muster status JOB -o yaml` do",
          list.at}});
  }
  list = std::move(items[0]);
}

void erase_from(Value& parent, const char* map, const Strings& keys) {
  if (parent.find(map) == nullptr) return;
  for (const auto& key : keys) parent[map].erase(key);
}

}  // namespace

void strip_printed_document(Value& document) {
  if (document.get("items").is(Value::Kind::List) && document.find("spec") == nullptr)
    take_only_item(document);
  const bool has_run =
      document.find("status") != nullptr || document.get("metadata").find("uid") != nullptr;
  document.erase("status");
  // A trial that is run again is a job of its own, and starts with no score.
  if (has_run && document.find("spec") != nullptr)
    erase_from(document["spec"], "metrics", {"scoreSoFar"});
  if (!document.get("metadata").is(Value::Kind::Map)) return;

  Value& metadata = document["metadata"];
  if (Value stem = metadata.get("generateName"); stem.is_scalar() && !metadata.find("name")) {
    stem.text = job_name_from(stem.text);
    metadata["name"] = std::move(stem);
  }
  erase_from(document, "metadata",
             {"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers",
              "generateName", "generation", "managedFields", "ownerReferences", "resourceVersion",
              "selfLink", "uid"});
  erase_from(metadata, "annotations",
             {"kubectl.kubernetes.io/last-applied-configuration", "muster.dev/cancel"});
  if (has_run) erase_from(metadata, "labels", {kSweepLabel, kTrialLabel, "muster.dev/name"});
}

}  // namespace muster
