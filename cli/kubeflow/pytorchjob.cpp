#include "cli/kubeflow/pytorchjob.h"

#include <algorithm>

#include "backends/kubernetes/custom_resource.h"
#include "cli/kubeflow/pod_command.h"
#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "common/sequences.h"
#include "jobspec/api/job.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/plan/secrets.h"

namespace muster {
namespace {

using Kind = Value::Kind;

constexpr const char* kGpu = "nvidia.com/gpu";
constexpr const char* kQueueLabel = "kueue.x-k8s.io/queue-name";
constexpr const char* kReplicas = "spec.pytorchReplicaSpecs";
constexpr int kRestartsForNoLimit = 3;

bool is_empty(const Value& value) {
  return value.is(Kind::Null) ||
         (!value.is_scalar() && value.items.empty() && value.members.empty());
}

void erase_if_empty(Value& map, const char* key) {
  if (is_empty(map.get(key))) map.erase(key);
}

// Removes a field, so that whatever is left at the end can be reported.
Value take(Value& map, std::string_view key) {
  Value value = map.get(key);
  map.erase(key);
  return value;
}

Strings texts_of(const Value& list) {
  Strings words;
  for (const Value& item : list.items) words.push_back(item.text);
  return words;
}

// The paths at which two values differ.
void compare(const Value& ours, const Value& theirs, const std::string& path, Strings& found) {
  if (ours.is(Kind::Map) && theirs.is(Kind::Map)) {
    for (const Member& member : ours.members)
      compare(member.value, theirs.get(member.key), path + "." + member.key, found);
    for (const Member& member : theirs.members) {
      if (ours.member(member.key) == nullptr) found.push_back(path + "." + member.key);
    }
  } else if (path.ends_with(".containers") && ours.items.size() == theirs.items.size()) {
    for (std::size_t i = 0; i < ours.items.size(); ++i)
      compare(ours.items[i], theirs.items[i], formatted("{}[{}]", path, i), found);
  } else if (write_json(ours) != write_json(theirs)) {
    found.push_back(path);
  }
}

class Importer {
 public:
  Importer(const Value& manifest, const Strings& entrypoint)
      : manifest_(manifest), entrypoint_(entrypoint), given_(manifest.get("spec")) {}

  Imported run() {
    Value metadata = carry_metadata();
    spec_["backend"] = "kubernetes";
    choose_template();
    carry_size();
    carry_container();
    carry_restarts();
    carry_run_policy();
    carry_pod();
    report_rest("elasticPolicy.", elastic_);
    report_rest("runPolicy.", run_policy_);
    report_rest("", given_);
    spec_["kubernetes"] = std::move(kubernetes_);
    return {Value::map({{"apiVersion", name_of(ApiVersion::V1)},
                        {"kind", name_of(JobKind::TrainingJob)},
                        {"metadata", std::move(metadata)},
                        {"spec", std::move(spec_)}}),
            std::move(notes_)};
  }

 private:
  [[noreturn]] void refuse(const std::string& field, std::string what, std::string fix) const {
    throw InvalidDocument(
        {{field, std::move(what), std::move(fix), position_of(manifest_, field)}});
  }

  void note(const std::string& field, const std::string& text) {
    notes_.push_back(field + ": " + text);
  }

  void report_rest(const std::string& prefix, const Value& rest) {
    for (const Member& member : rest.members) {
      if (!is_empty(member.value)) note(prefix + member.key, "muster has no such setting");
    }
  }

  [[nodiscard]] std::optional<int> count(const Value& value, const std::string& field) const {
    if (value.is(Kind::Null)) return std::nullopt;
    const std::int64_t number = parse_integer(value.text).value_or(-1);
    if (number < 0 || number > INT32_MAX)
      refuse(field, "expected a whole number, found " + value.describe(), "write it in digits");
    return static_cast<int>(number);
  }

  Value carry_metadata() {
    const Value& given = manifest_.get("metadata");
    const std::string& name = given.get("name").text;
    const std::string chosen = job_name_from(name.empty() ? given.get("generateName").text : name);
    Value metadata = Value::map({{"name", chosen}});
    if (chosen != name) note("metadata.name", formatted("it is now `{}`", chosen));
    for (const char* field : {"namespace", "labels", "annotations"})
      metadata[field] = given.get(field);
    metadata["annotations"].erase(kLastApplied);
    queue_ = take(metadata["labels"], kQueueLabel).text;
    for (const char* field : {"namespace", "labels", "annotations"})
      erase_if_empty(metadata, field);
    return metadata;
  }

  // The Master's, or else the Workers'.
  void choose_template() {
    const Value replicas = take(given_, "pytorchReplicaSpecs");
    std::vector<const Member*> roles;
    for (const Member& role : replicas.members) {
      const std::string field = formatted("{}.{}", kReplicas, role.key), name = lowercase(role.key);
      if (name != "master" && name != "worker")
        refuse(field, "a PyTorchJob has no such role", "call it Master or Worker");
      const auto pods = count(role.value.get("replicas"), field + ".replicas");
      if (name == "worker" && !pods) has_open_size_ = true;
      if (pods == 0) continue;
      nodes_ += std::min(pods.value_or(1), kMaxRanks);
      roles.insert(name == "master" ? roles.begin() : roles.end(), &role);
    }
    if (roles.empty()) refuse(kReplicas, "there are no pods", "add a Master or a Worker");
    role_field_ = formatted("{}.{}", kReplicas, roles[0]->key);
    pod_ = roles[0]->value.get("template");
    restart_policy_ = roles[0]->value.get("restartPolicy").text;
    Strings differences;
    compare(pod_, roles.back()->value.get("template"), "template", differences);
    if (restart_policy_ != roles.back()->value.get("restartPolicy").text)
      differences.emplace_back("restartPolicy");
    for (const std::string& path : differences) {
      note(roles.back()->key + "." + path,
           formatted("all pods are alike, and have the {}'s", roles[0]->key));
    }
  }

  void carry_size() {
    elastic_ = take(given_, "elasticPolicy");
    const auto least = count(take(elastic_, "minReplicas"), "spec.elasticPolicy.minReplicas");
    const auto most = count(take(elastic_, "maxReplicas"), "spec.elasticPolicy.maxReplicas");
    if (most) nodes_ = has_open_size_ ? *most : std::min(nodes_, *most);
    nodes_ = std::max(nodes_, least.value_or(1));
    spec_["nodes"] = nodes_;
    if (least.value_or(nodes_) < nodes_) spec_["minNodes"] = std::max(least.value_or(1), 1);
    if (most > nodes_)
      note("elasticPolicy.maxReplicas", formatted("the job never grows beyond {}", nodes_));
    for (const char* field :
         {"rdzvBackend", "rdzvHost", "rdzvPort", "rdzvId", "rdzvConf", "standalone"}) {
      if (!is_empty(take(elastic_, field)))
        note(formatted("elasticPolicy.{}", field), "the ranks meet at the first pod");
    }
  }

  Value& find_container() {
    const std::string field = role_field_ + ".template.spec.containers";
    if (pod_.get("spec").get("containers").items.empty())
      refuse(field, "there is no container", "add one named pytorch");
    std::vector<Value>& all = pod_["spec"]["containers"].items;
    auto found =
        std::ranges::find(all, "pytorch", [](const Value& it) { return it.get("name").text; });
    if (found == all.end() && all.size() == 1) found = all.begin();
    if (found == all.end() || !found->is(Kind::Map))
      refuse(field, "no container is named pytorch", "give that name to the one that trains");
    container_field_ = formatted("{}[{}]", field, found - all.begin());
    for (const Value& other : all) {
      if (&other != &*found && other.get("name").text == kWorkerContainer)
        refuse(field, "muster's own container is named worker", "rename that one");
    }
    return *found;
  }

  Strings take_command(Value& container) const {
    for (const char* field : {"command", "args"}) {
      const Value& words = container.get(field);
      if ((words.is(Kind::List) || words.is(Kind::Null)) &&
          std::ranges::all_of(words.items, &Value::is_scalar))
        continue;
      refuse(container_field_ + "." + field, "expected a list of words",
             "write it as [python, train.py]");
    }
    Strings command = texts_of(take(container, "command"));
    const Strings arguments = texts_of(take(container, "args"));
    if (!entrypoint_.empty()) command = entrypoint_;
    if (command.empty()) {
      const std::string image = container.get("image").text;
      refuse(container_field_,
             formatted("it has no `command`, so it runs the entrypoint of {}, which muster "
                       "cannot see",
                       Value(image).describe()),
             formatted("name it with --command, as in --command 'python train.py'; `docker "
                       "inspect` shows the image's Entrypoint and Cmd{}",
                       arguments.empty() ? "" : ". The manifest's `args` are added to it"));
    }
    append(command, arguments);
    return command;
  }

  void carry_container() {
    Value& container = find_container();
    ReplicaSpec facts{.nodes = nodes_, .processes = take(given_, "nprocPerNode").text};
    if (const Value old = take(elastic_, "nProcPerNode"); facts.processes.empty())
      facts.processes = old.text;
    for (const char* side : {"requests", "limits"}) {
      // AMD's stay in the template, which is how a job chooses them.
      for (const char* gpu : {kGpu, "amd.com/gpu"}) {
        facts.gpus = count(container.get("resources").get(side).get(gpu),
                           formatted("{}.resources.{}.{}", container_field_, side, gpu))
                         .value_or(facts.gpus);
      }
    }
    for (const Value& variable : container.get("env").items)
      facts.variables[variable.get("name").text] = variable.get("value").text;
    facts.has_more_variables = !is_empty(container.get("envFrom"));
    PodCommand command = translate_command(take_command(container), facts);
    append(notes_, command.notes);
    if (command.shell.empty()) spec_["command"] = Value::list_of(command.words);
    if (!command.shell.empty()) spec_["shell"] = command.shell;
    if (command.starts_ranks) spec_["launch"] = "node";
    spec_["ranksPerNode"] = command.ranks_per_node;
    launcher_restarts_ = command.max_restarts;
    if (facts.gpus > 0 && facts.gpus % command.ranks_per_node == 0) {
      spec_["gpusPerRank"] = facts.gpus / command.ranks_per_node;
      for (const char* side : {"requests", "limits"}) {
        container["resources"][side].erase(kGpu);
        erase_if_empty(container["resources"], side);
      }
    }
    carry_variables(container);
    if (Value folder = take(container, "workingDir"); !is_empty(folder))
      spec_["workingDir"] = folder.text;
    kubernetes_["image"] = take(container, "image").text;
    if (!queue_.empty()) kubernetes_["queue"] = queue_;
    container["name"] = kWorkerContainer;
    std::erase_if(container["ports"].items,
                  [](const Value& port) { return port.get("name").text == "pytorchjob-port"; });
    for (const char* field : {"ports", "env", "resources"}) erase_if_empty(container, field);
  }

  void carry_variables(Value& container) {
    std::vector<Value>& variables = container["env"].items;
    // One that refers to another is expanded by Kubernetes, which must then have them all.
    const bool stay = std::ranges::any_of(
        variables, [](const Value& it) { return contains(it.get("value").text, "$"); });
    std::vector<Value> kept;
    for (Value& variable : variables) {
      const std::string name = variable.get("name").text;
      if (is_set_by_muster(name) || (name == "CUDA_VISIBLE_DEVICES" && spec_.find("gpusPerRank"))) {
        note("env." + name, "muster sets it");
      } else if (stay || variable.find("valueFrom") != nullptr || !is_variable_name(name)) {
        kept.push_back(std::move(variable));
      } else {
        spec_["env"][name] = variable.get("value").text;
      }
    }
    variables = std::move(kept);
  }

  void carry_restarts() {
    run_policy_ = take(given_, "runPolicy");
    const auto of_pods = count(take(run_policy_, "backoffLimit"), "spec.runPolicy.backoffLimit");
    auto limit = count(take(elastic_, "maxRestarts"), "spec.elasticPolicy.maxRestarts");
    if (launcher_restarts_) limit = launcher_restarts_;
    const bool restarts_pods = restart_policy_ != "Never";
    if (limit && of_pods && restarts_pods)
      note("runPolicy.backoffLimit", "there is one limit on restarts, and it is torchrun's");
    if (!limit && restarts_pods) limit = of_pods;
    if (!limit && restarts_pods) {
      limit = kRestartsForNoLimit;
      note("restartPolicy", formatted("restarts had no limit, and now have one of {}", *limit));
    }
    if (limit > kMostRestarts)
      note("restartPolicy", formatted("the most restarts is {}", kMostRestarts));
    if (limit > 0) spec_["failurePolicy"]["maxRestarts"] = std::min(*limit, kMostRestarts);
    if (restart_policy_ == "Always")
      note("restartPolicy", "a job that succeeds is not started again");
    if (restart_policy_ == "ExitCode")
      note("restartPolicy",
           "any exit code is retried; `failurePolicy.rules` can choose among them");
  }

  void carry_run_policy() {
    const auto seconds = [&](const char* field) {
      return count(take(run_policy_, field), formatted("spec.runPolicy.{}", field));
    };
    if (const auto deadline = seconds("activeDeadlineSeconds")) {
      spec_["timeLimit"] = format_duration(std::chrono::seconds(*deadline));
      note("runPolicy.activeDeadlineSeconds",
           "`timeLimit` counts from the start of the pods, and anew if they are replaced");
    }
    if (const auto ttl = seconds("ttlSecondsAfterFinished"))
      spec_["ttlSecondsAfterFinished"] = *ttl;
    if (lowercase(take(run_policy_, "suspend").text) == "true") spec_["suspend"] = true;
    if (take(run_policy_, "cleanPodPolicy").text == "All") {
      note("runPolicy.cleanPodPolicy",
           "ended pods stay, for their logs, until `ttlSecondsAfterFinished`");
    }
    Value scheduling = take(run_policy_, "schedulingPolicy");
    if (const Value priority = take(scheduling, "priorityClass"); !is_empty(priority))
      pod_["spec"]["priorityClassName"] = priority.text;
    for (const Member& member : scheduling.members) {
      note("runPolicy.schedulingPolicy." + member.key,
           "muster makes no PodGroup; `kubernetes.queue` has Kueue admit the pods together");
    }
  }

  void carry_pod() {
    Value& spec = pod_["spec"];
    spec.erase("restartPolicy");  // Kubeflow overwrites it too.
    for (const char* field : {"hostname", "subdomain"}) {
      if (!is_empty(take(spec, field)))
        note(formatted("template.spec.{}", field), "muster sets it");
    }
    if (contains(write_json(pod_), "training.kubeflow.org/")) {
      note("template",
           "it names labels of training.kubeflow.org, which muster's pods do not get; "
           "theirs is app.kubernetes.io/instance");
    }
    std::vector<Value>& containers = spec["containers"].items;
    if (containers.size() == 1 && containers[0].members.size() == 1) spec.erase("containers");
    pod_["metadata"].erase("creationTimestamp");
    for (const char* field : {"metadata", "spec"}) erase_if_empty(pod_, field);
    if (!is_empty(pod_)) kubernetes_["podTemplate"] = std::move(pod_);
  }

  const Value& manifest_;
  const Strings& entrypoint_;
  Value given_, elastic_, run_policy_, pod_;  // what has yet to be carried over
  Value spec_, kubernetes_;
  std::string role_field_, container_field_, restart_policy_, queue_;
  int nodes_ = 0;
  bool has_open_size_ = false;
  std::optional<int> launcher_restarts_;
  Strings notes_;
};

// Each keeps its line numbers.
Strings documents_in(std::string_view bytes) {
  Strings documents(1);
  std::size_t lines = 0;
  for (const std::string& line : split(bytes, '\n')) {
    ++lines;
    const bool divides =
        line.starts_with("---") && (trim(line) == "---" || line.starts_with("--- #"));
    divides ? documents.emplace_back(lines, '\n') : documents.back().append(line).append("\n");
    if (documents.size() > 1000) return {std::string(bytes)};  // The parser refuses it.
  }
  return documents.size() == 1 ? Strings{std::string(bytes)} : documents;
}

}  // namespace

Value find_pytorchjob(std::string_view bytes, const std::string& source, Strings& notes) {
  std::optional<Value> found;
  std::string other_kind;
  for (const std::string& text : documents_in(bytes)) {
    Problems problems;
    Value document = parse_yaml(text, source, problems);
    if (!problems.empty()) throw InvalidDocument(problems);
    if (document.is(Kind::Null)) continue;
    const std::string kind = document.get("kind").text;
    if (kind != "PyTorchJob") {
      other_kind = kind;
      notes.push_back(formatted("{} {}: only the PyTorchJob is imported; apply this as before",
                                kind, document.get("metadata").get("name").text));
    } else if (found) {
      throw InvalidDocument(
          {{"", "this is a second PyTorchJob", "import one at a time", document.at}});
    } else {
      found = std::move(document);
    }
  }
  if (found) return std::move(*found);
  throw Error(ErrorKind::Usage,
              formatted("{} has no PyTorchJob{}", source,
                        other_kind.empty() ? "" : ", but a " + Value(other_kind).describe()),
              "name a manifest with `apiVersion: kubeflow.org/v1` and `kind: PyTorchJob`");
}

Imported import_pytorchjob(const Value& manifest, const Strings& entrypoint) {
  return Importer(manifest, entrypoint).run();
}

}  // namespace muster
