// Pods, kubeconfigs and the small forms of a status.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "backends/kubernetes/kubeconfig.h"
#include "backends/kubernetes/manifests.h"
#include "common/crypto.h"
#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/api/summary.h"
#include "support/checks.h"
#include "support/temporary_folder.h"

namespace muster {
namespace {

using testing::HasSubstr;

Value yaml(const std::string& text) {
  Problems problems;
  return parse_yaml(text, "test", problems);
}

// "spec/containers/0/image"
std::string json_at(const Value& root, const std::string& path) {
  const Value* value = &root;
  for (const auto& step : split(path, '/')) {
    value = value->is(Value::Kind::List) ? &value->items.at(std::stoul(step))
                                         : &value->get(replace_all(step, "~", "/"));
  }
  return write_json(*value);
}

TEST(MergeInto, FillsInWhatIsUnset) {
  const struct {
    const char *theirs, *ours, *want;
  } cases[] = {
      {"{a: 1, b: {c: 2}}", "{a: 9, b: {c: 9, d: 9}, e: 9}", "{a: 1, b: {c: 2, d: 9}, e: 9}"},
      {"[x]", "[y]", "[x]"},
      {"{containers: [{name: side}, {name: w, image: a}]}", "{containers: [{name: w, tty: true}]}",
       "{containers: [{name: w, image: a, tty: true}, {name: side}]}"},
      // A volume or a variable with two sources would be refused.
      {"[{name: v, hostPath: {}}]", "[{name: v, emptyDir: {}}]", "[{name: v, hostPath: {}}]"},
      {"[{name: big, mountPath: /shm}]", "[{name: a, mountPath: /a}, {name: shm, mountPath: /shm}]",
       "[{name: a, mountPath: /a}, {name: big, mountPath: /shm}]"}};
  for (const auto& c : cases) {
    Value merged = yaml(c.theirs);
    merge_into(merged, yaml(c.ours));
    EXPECT_EQ(write_json(merged), write_json(yaml(c.want)));
  }
}

Value pod_of(const std::string& fields) {
  LaunchPlan plan{.id = "3d-abc123"};
  plan.job.spec = from_value<JobSpec>(yaml("{nodes: 2, ranksPerNode: 4, " + fields + "}"));
  return render_pod(plan, {.gpu_resource = "amd.com/gpu"}, 3, 1);
}

TEST(RenderPod, FollowsTheSpecAndTheTemplate) {
  const struct {
    const char *fields, *path, *want;
  } cases[] = {
      {"", "spec/hostname", "3d-abc123-3-1"},
      {"", "spec/containers/0/env/0", "{name: MASTER_ADDR, value: 3d-abc123-3-0.job-3d-abc123}"},
      {"", "spec/containers/0/image", "localhost/muster-train:dev"},
      {"kubernetes: {image: mine}", "spec/containers/0/image", "mine"},
      {"failurePolicy: {gracePeriod: 1500ms}", "spec/terminationGracePeriodSeconds", "17"},
      {"gpusPerRank: 0.5", "spec/containers/0/resources", "{limits: {amd.com/gpu: '2'}}"},
      {"cpusPerRank: 2, memoryPerRank: 1Gi", "spec/containers/0/resources",
       "{requests: {cpu: '8', memory: 4Gi}, limits: {memory: 4Gi}}"},
      {"kubernetes: {queue: q}", "metadata/labels/kueue.x-k8s.io~pod-group-name", "3d-abc123-3"},
      {"kubernetes: {gangScheduler: volcano}", "spec/schedulerName", "volcano"},
      {"kubernetes: {podTemplate: {spec: {schedulerName: scheduler-plugins-scheduler}}}",
       "metadata/labels/scheduling.x-k8s.io~pod-group", "3d-abc123-3"},
      {"kubernetes: {gangScheduler: coscheduling, podTemplate: {metadata: {labels: "
       "{scheduling.x-k8s.io/pod-group: mine}}}}",
       "metadata/labels/scheduling.x-k8s.io~pod-group", "mine"},
      {"kubernetes: {queue: q}", "metadata/annotations/kueue.x-k8s.io~pod-group-total-count",
       "'2'"},
      {"kubernetes: {podTemplate: {spec: {hostNetwork: true}}}", "spec/dnsPolicy",
       "ClusterFirstWithHostNet"},
      {"kubernetes: {podTemplate: {metadata: {labels: {team: a}}}}", "metadata/labels/team", "a"},
      {"kubernetes: {podTemplate: {metadata: {labels: {muster.dev/node: x}}}}",
       "metadata/labels/muster.dev~node", "'1'"},
      {"kubernetes: {podTemplate: {spec: {initContainers: [{name: fetch}]}}}",
       "spec/initContainers/1/name", "fetch"}};
  for (const auto& c : cases)
    EXPECT_EQ(json_at(pod_of(c.fields), c.path), write_json(yaml(c.want))) << c.fields;
}

TEST(RenderPod, TheKubeletFindsNothingToExpandInThePlan) {
  const Value variable =
      parse_json(json_at(pod_of("shell: 'echo $(HOME) $$'"), "spec/containers/0/env/2"));
  const std::string& plan = variable.get("value").text;
  EXPECT_THAT(plan, testing::Not(HasSubstr("$")));
  EXPECT_EQ(from_value<LaunchPlan>(parse_json(plan)).job.spec.shell, "echo $(HOME) $$");
}

TEST(RenderPod, ItsPlanSaysWhetherItIsOnTheHostsNetwork) {
  for (const bool wanted : {false, true}) {
    const Value pod =
        pod_of(formatted("kubernetes: {{podTemplate: {{spec: {{hostNetwork: {}}}}}}}", wanted));
    const Value variable = parse_json(json_at(pod, "spec/containers/0/env/2"));
    const auto plan = from_json<LaunchPlan>(variable.get("value").text);
    EXPECT_EQ(kubernetes_of(plan.job.spec).uses_host_network(), wanted);
  }
}

TEST(ValidateKubernetes, BlamesTheField) {
  const auto with_template = [](const std::string& pod) {
    return "{backend: kubernetes, kubernetes: {image: a, podTemplate: " + pod + "}}";
  };
  const std::pair<std::string, std::string> cases[] = {
      {"{backend: kubernetes}", "spec.kubernetes.image"},
      {"{backend: kubernetes, runtime: {data: d}, suspend: true}", ""},
      {"{backend: kubernetes, kubernetes: {podTemplate: {spec: {containers: [{name: worker, image: "
       "a}]}}}}",
       ""},
      {"{suspend: false}", ""},
      {"{suspend: true, ttlSecondsAfterFinished: 0}", "spec.suspend"},
      {with_template("{volumes: []}"), ".volumes"},
      {with_template("{spec: []}"), ".spec"},
      {with_template("{spec: {volumes: {}}}"), ".spec.volumes"},
      {with_template("{spec: {hostname: a, subdomain: b}}"), ".spec.hostname .spec.subdomain"},
      {with_template("{spec: {restartPolicy: Always}}"), ".spec.restartPolicy"},
      {with_template("{spec: {restartPolicy: Never, containers: [{name: side, args: [a]}]}}"), ""},
      {with_template("{spec: {containers: [{name: worker, args: [a]}]}}"), ".spec.containers"}};
  for (const auto& [spec, want] : cases) {
    Problems problems;
    kubernetes_definition().spec_section->check(from_value<JobSpec>(yaml(spec)), problems);
    Strings fields;
    for (const auto& problem : problems)
      fields.push_back(replace_all(problem.field, "spec.kubernetes.podTemplate", ""));
    EXPECT_EQ(join(fields, " "), want) << spec;
  }
}

TEST(DecodeBase64, TakesPaddingAndLineBreaks) {
  const std::pair<const char*, std::string> cases[] = {
      {"", ""},
      {"Zg==", "f"},
      {"Zm8=", "fo"},
      {"Zm9v\r\nYmFy\n", "foobar"},
      {"AP/+/w==", std::string("\x00\xff\xfe\xff", 4)}};
  for (const auto& [text, want] : cases) EXPECT_EQ(decode_base64(text), want) << text;
}

class Kubeconfig : public testing::Test {
 protected:
  void TearDown() override { unsetenv("KUBECONFIG"); }

  ClusterAccess read(const std::string& user, const std::string& cluster = "") {
    const fs::path file = folder.write(
        "kube/config",
        "current-context: main\ncontexts: [{name: main, context: {cluster: c, user: u}}]\n"
        "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:6443', " +
            cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n");
    return find_cluster(file.string(), std::nullopt);
  }

  ClusterAccess with_plugin(const std::string& script) {
    fs::permissions(folder.write("kube/login", "#!/bin/sh\n" + script), fs::perms::owner_all);
    return read(
        "exec: {apiVersion: v1, command: ./login, args: [one], env: [{name: WHO, value: me}]}");
  }

  TemporaryFolder folder;
};

TEST_F(Kubeconfig, TheFirstFileThatNamesAnEntryDecidesIt) {
  const fs::path first =
      folder.write("a/config", "current-context: work\nusers: [{name: u, user: {token: first}}]");
  const fs::path second = folder.write("b/config", R"(
current-context: play
contexts:
  - {name: work, context: {cluster: c, user: u, namespace: team}}
  - {name: play, context: {cluster: c, user: u}}
clusters: [{name: c, cluster: {server: "https://127.0.0.1:6443", certificate-authority: ca.pem}}]
users: [{name: u, user: {token: second}}])");
  folder.write("b/ca.pem", "authority");
  const Strings paths{first, folder / "missing", folder.write("empty", ""), second};
  setenv("KUBECONFIG", join(paths, ":").c_str(), 1);
  const ClusterAccess access = find_cluster(std::nullopt, std::nullopt);
  EXPECT_EQ(access.token, "first");
  EXPECT_EQ(access.name_space, "team");
  EXPECT_EQ(access.tls.authority, "authority");
  EXPECT_EQ(find_cluster(std::nullopt, "play").name_space, "default");
  EXPECT_EQ(find_cluster(second.string(), std::nullopt).token, "second");
  EXPECT_THAT(error_of([] { find_cluster(std::nullopt, "rest"); }), HasSubstr("no context `rest`"));
}

TEST_F(Kubeconfig, DataOutranksAFile) {
  folder.write("kube/keys/me.key", "key");
  const ClusterAccess access =
      read("client-certificate: missing, client-certificate-data: Zm9v, client-key: keys/me.key");
  EXPECT_EQ(access.tls.certificate, "foo");
  EXPECT_EQ(access.tls.key, "key");
}

TEST_F(Kubeconfig, ATokenFileIsReadAgain) {
  const ClusterAccess access = read("tokenFile: token");
  for (const std::string token : {"old", "rotated"}) {
    folder.write("kube/token", token + "\n");
    const Credentials credentials = fetch_credentials(access);
    EXPECT_EQ(credentials.token, token);
    EXPECT_LT(credentials.valid_until, Timestamp::max());
  }
}

TEST_F(Kubeconfig, APluginGivesATokenOrSaysWhyNot) {
  const Credentials credentials = fetch_credentials(with_plugin(R"(
case $KUBERNETES_EXEC_INFO in *ExecCredential*) ;; *) exit 1 ;; esac
echo '{"status": {"token": "'$1-$WHO'", "expirationTimestamp": "2030-01-01T00:00:00Z"}}')"));
  EXPECT_EQ(credentials.token, "one-me");
  EXPECT_EQ(credentials.valid_until, parse_timestamp("2030-01-01T00:00:00Z"));
  EXPECT_THAT(error_of([&] { fetch_credentials(with_plugin("echo expired >&2; exit 1")); }),
              HasSubstr("expired"));
}

TEST_F(Kubeconfig, RefusesWhatItWouldOtherwiseIgnore) {
  const struct {
    const char *user, *cluster, *want;
  } cases[] = {{"auth-provider: {name: oidc}", "", "`auth-provider`"},
               {"username: me", "", "`username`"},
               {"as: admin", "", "`as`"},
               {"", "proxy-url: 'ftp://127.0.0.1:1'", "`proxy-url`"},
               {"client-key: lost.key", "", "kube/lost.key does not exist"}};
  for (const auto& c : cases)
    EXPECT_THAT(error_of([&] { read(c.user, c.cluster); }), HasSubstr(c.want));
}

JobStatus large_status(int ranks, int attempts, const Verdict& verdict) {
  JobStatus status{
      .id = "job-abc123", .phase = Phase::Failed, .message = verdict.message, .verdict = verdict};
  for (int rank = 0; rank < ranks; ++rank) status.ranks.push_back({.rank = rank, .node = "node"});
  for (int number = 1; number <= attempts; ++number) {
    status.attempts.push_back({.number = number, .verdict = verdict});
    status.warnings.push_back(verdict);
  }
  return status;
}

TEST(Summarise, KeepsTheCulpritsAndTheLastAttempts) {
  JobStatus status =
      large_status(1000, 30, {.culprits = {500, 999}, .evidence = {{"log", {}, {"line"}}}});
  summarise(status);
  ASSERT_EQ(status.ranks.size(), 32U);
  EXPECT_EQ(status.ranks[0].rank, 0);
  EXPECT_EQ(status.ranks[30].rank, 500);
  EXPECT_EQ(status.ranks[31].rank, 999);
  ASSERT_EQ(status.attempts.size(), 12U);
  EXPECT_EQ(status.attempts.back().number, 30);
  EXPECT_TRUE(status.attempts.back().verdict->evidence.empty());
  EXPECT_EQ(status.verdict->evidence.size(), 1U);
}

TEST(TerminationMessage, LosesNothingThatFits) {
  const LaunchReport report{
      .status = large_status(2, 0, {.message = "Boom.", .evidence = {{"log", {1}, {"line"}}}})};
  EXPECT_EQ(termination_message(report), to_json(report));
}

// Of characters that grow by different amounts in JSON.
std::string any_text() {
  const Strings pieces{"a", "\"", "\x01", "é", "\xff"};
  const std::string piece = *rc::gen::elementOf(pieces);
  std::string text;
  for (int left = *rc::gen::element(0, 20, 150, 5000); left > 0; --left) text += piece;
  return text;
}

TEST(TerminationMessage, IsAlwaysAReportThatFits) {
  EXPECT_TRUE(rc::check([] {
    Verdict verdict{Reason::RankFailed, {}, any_text(), any_text(), any_text(), any_text()};
    verdict.culprits.resize(*rc::gen::inRange(0, 300), kMaxRanks - 1);
    verdict.evidence = {
        {any_text(), verdict.culprits, Strings(*rc::gen::inRange(0, 15), any_text())}};
    LaunchReport report{
        .sequence = 7,
        .status = large_status(*rc::gen::inRange(0, 50), *rc::gen::inRange(0, 4), verdict)};
    report.status.metrics[any_text()] = 1;
    if (*rc::gen::element(false, true)) report.outlook = Outcome::failure(verdict);

    const std::string message = termination_message(report);
    RC_ASSERT(message.size() <= 4096U);
    const auto read = from_value<LaunchReport>(parse_versioned(message));
    RC_ASSERT(read.sequence == 7);
    RC_ASSERT(read.status.verdict.value().reason == Reason::RankFailed);
    RC_ASSERT(read.status.verdict->message.empty() == verdict.message.empty());
    RC_ASSERT(read.outlook.has_value() == report.outlook.has_value());
  }));
}

}  // namespace
}  // namespace muster
