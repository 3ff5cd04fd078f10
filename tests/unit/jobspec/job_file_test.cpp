// Job files as people write them, and the documents that muster stores.
#include "jobspec/load/job_file.h"

#include <gmock/gmock.h>

#include "jobspec/api/records.h"
#include "support/checks.h"
#include "support/temporary_folder.h"

namespace muster {
namespace {

using testing::HasSubstr;

const std::string kHead = "apiVersion: muster.dev/v1\nkind: TrainingJob\n";

TrainingJob load(const std::string& text, const Strings& assignments = {}) {
  LoadOptions options{.base = "/base"};
  for (const auto& it : assignments) options.overrides.push_back(Override::parse(it));
  return load_job_text(text, "job.yaml", options).job;
}

JobSpec load_spec(const std::string& fields, const Strings& assignments = {}) {
  return load(kHead + "spec: {" + fields + "}", assignments).spec;
}

// Each problem as "field: what", with no place.
std::string problems_of(const std::string& text, const Strings& assignments = {}) {
  Strings lines;
  try {
    load(text, assignments);
  } catch (const InvalidDocument& error) {
    for (const auto& it : error.problems()) lines.push_back(it.field + ": " + it.what);
  }
  return join(lines, "\n");
}

TEST(JobFile, ReportsEveryErrorTogether) {
  const std::string text = kHead + R"(metadata: {name: My_Job}
spec:
  command: [python, "${params.lrr}"]
  params: {lr: 0.1}
  rankPerNode: 2
  nodes: 0
  maxRestarts: 1
  memoryPerRank: 8
  nodes: 2
)";
  EXPECT_EQ(error_of([&] { load(text); }),
            R"(job.yaml:3:18: metadata.name: `My_Job` cannot be a job's name
  fix: use up to 63 lowercase letters, digits, `-` and `.`, such as `my-job`
job.yaml:5:21: spec.command[1]: `params` has no `lrr`
  fix: did you mean `${params.lr}`?
job.yaml:7:3: spec.rankPerNode: unknown field `rankPerNode`; did you mean `ranksPerNode`?
  fix: rename it to `ranksPerNode`
job.yaml:8:10: spec.nodes: `0` is out of range
  fix: use a number from 1 to 4096
job.yaml:9:3: spec.maxRestarts: unknown field `maxRestarts`
  fix: it belongs at `spec.failurePolicy.maxRestarts`; check the indentation
job.yaml:10:18: spec.memoryPerRank: expected a size, found `8`
  fix: give it a unit, as in 512Mi or 8Gi
job.yaml:11:3: spec.nodes: duplicate key `nodes`, first on line 8
  fix: keep one of them)");
}

TEST(JobFile, ReportsNoErrorThatFollowsFromAnother) {
  const struct {
    std::string text, field;
  } cases[] = {
      {kHead + "spec: {comand: [a]}", "spec.comand"},
      {kHead + "spec: {shel: a}", "spec.shel"},
      {kHead + "spec: {shell: [a]}", "spec.shell"},
      {kHead + "spec: {runtime: mlp}", "spec.runtime"},
      {kHead + "spec: {runtime: {}}", "spec.runtime.data"},
      {kHead + "spec: {runtime: {dta: d}}", "spec.runtime.dta"},
      {kHead + "spec: {runtime: {}, data: d}", "spec.data"},
      {kHead + "sepc: {shell: a}", "sepc"},
      {kHead + "spec: 3", "spec"},
      {kHead + "spec: {}\nshell: a", "shell"},
      {kHead + "spec: {shell: 'a ${params.x}', param: {x: 1}}", "spec.param"},
      {kHead + "spec: {shell: 'a ${params.x}', params: [x]}", "spec.params"},
      {kHead + "spec: {shell: a, gpuPerRank: 1, gpuVisibility: rank}", "spec.gpuPerRank"},
      {kHead + "spec: {shell: a, gpusPerRank: 99, gpuVisibility: rank}", "spec.gpusPerRank"},
      {kHead + "spec: {shell: a, timeLimit: soon}", "spec.timeLimit"},
      {"apiVersion: apps/v1\nkind: Deployment\nspec: {replicas: 2}", "kind"}};
  for (const auto& c : cases) {
    EXPECT_THAT(split(problems_of(c.text), '\n'),
                testing::ElementsAre(testing::StartsWith(c.field + ": ")))
        << c.text;
  }
}

TEST(JobFile, EnforcesEachRule) {
  const std::string huge(130 << 10, 'x'), large(70 << 10, 'x');
  const std::string too_long = "this is over 120 KiB, more than Linux passes to a program";
  const std::string no_own_view =
      "under `launch: node` the command starts the ranks, so muster cannot give each its own view "
      "of the GPUs";
  const struct {
    std::string fields, want;
  } cases[] = {
      {"shell: ' '", "command: there is nothing to run"},
      {"command: [a], shell: b", "shell: `command` and `shell` cannot be used together"},
      {"command: ['']", "command[0]: the program's name is empty"},
      {"command: [a, '${rank.local}'], launch: node",
       "command[1]: `${rank.local}` has no value under `launch: node`"},
      {R"(shell: "cat <<'E'\n${job.id} ${job.id}\nE")",
       "shell: `${job.id}` is in a quoted here-document, which expands nothing"},
      {"shell: 'echo $((${params.n} + 1))', params: {n: 'a[$(b)]'}",
       "shell: `${params.n}` is in shell arithmetic, and is not a whole number"},
      {"shell: " + huge, "shell: " + too_long},
      {"shell: a, setup: " + huge, "setup: " + too_long},
      {"command: ['${params.x}'], params: {x: " + huge + "}", "params: " + too_long},
      {"command: ['${params.x}${params.x}'], params: {x: " + large + "}",
       "command[0]: " + too_long},
      {"shell: a, nodes: 4096, ranksPerNode: 17",
       "nodes: 4096 nodes of 17 make 69632 ranks, and the limit is 65536"},
      {"shell: a, gpusPerRank: 1.5", "gpusPerRank: a rank cannot have 1.5 GPUs"},
      {"shell: a, gpusPerRank: 0.001", "gpusPerRank: 0.001 is too small a share"},
      {"shell: a, backend: slurm, slurm: {gpuType: a100}, gpusPerRank: 1.0e-300",
       "gpusPerRank: 1e-300 is too small a share"},
      {"shell: a, gpuVisibility: rank",
       "gpuVisibility: `rank` needs to know which GPUs are a rank's own"},
      {"shell: a, launch: node, gpusPerRank: 0.5", "gpusPerRank: " + no_own_view},
      {"shell: a, launch: node, gpusPerRank: 1, gpuVisibility: rank",
       "gpuVisibility: " + no_own_view},
      {"shell: a, env: {1A: b}", "env.1A: `1A` is not the name of a variable"},
      {"shell: a, env: {MASTER_PORT: 1}", "env.MASTER_PORT: muster sets MASTER_PORT for each rank"},
      {"shell: a, env: {A: '${params.x}'}", "env.A: `params` has no `x`"},
      {"shell: a, gpusPerRank: 1, passEnv: [CUDA_VISIBLE_DEVICES]",
       "passEnv[0]: with `gpusPerRank`, muster sets CUDA_VISIBLE_DEVICES"},
      {"shell: a, passEnv: [KEY=secret]", "passEnv[0]: `passEnv` takes names, not values"},
      {"shell: a, passEnv: [A], env: {A: b}", "passEnv[0]: A is also in `env`"},
      {"shell: a, timeLimit: 500ms", "timeLimit: 500ms is too short"},
      {"shell: a, failurePolicy: {startTimeout: 0s}",
       "failurePolicy.startTimeout: 0s is too short"},
      {"shell: a, failurePolicy: {nodeTimeout: 0s}", "failurePolicy.nodeTimeout: 0s is too short"},
      {"runtime: {data: d}, launch: node",
       "launch: the built-in runtime does not start its own ranks"},
      {"runtime: {data: d}, timeLimit: 1h, slurm: {requeueAtTimeLimit: {signal: SIGUSR1}}",
       "slurm.requeueAtTimeLimit.signal: the built-in runtime saves a checkpoint on SIGTERM only"},
      {"runtime: {data: ''}", "runtime.data: the path is empty"},
      {"runtime: {data: d, model: vit}", "runtime.model: expected mlp, cnn or a path, found `vit`"},
      {"runtime: {data: d, loss: l1}",
       "runtime.loss: expected one of cross-entropy, mse, found `l1`"},
      {"runtime: {data: d, precision: fp16}",
       "runtime.precision: expected one of fp32, bf16, found `fp16`"},
      {"runtime: {data: d, maxSteps: 0}", "runtime.maxSteps: expected a whole number, found `0`"},
      {"runtime: {data: d, accumulate: 0}",
       "runtime.accumulate: expected a whole number, found `0`"},
      {"runtime: {data: d, checkpoint: {keep: 0}}",
       "runtime.checkpoint.keep: expected a whole number, found `0`"},
      {"runtime: {data: d, checkpoint: {everySteps: -1}}",
       "runtime.checkpoint.everySteps: expected a whole number, found `-1`"},
      {"runtime: {data: d, optimizer: {momentum: 0.9}}",
       "runtime.optimizer.momentum: `adamw` takes no momentum"},
      {"runtime: {data: d, optimizer: {name: sgd, momentum: 1}}",
       "runtime.optimizer.momentum: expected a number from 0 to below 1, found `1`"},
      {"runtime: {data: d, optimizer: {weightDecay: -1}}",
       "runtime.optimizer.weightDecay: expected a number of 0 or more, found `-1`"},
      {"runtime: {data: d, optimizer: {schedule: step}}",
       "runtime.optimizer.schedule: expected one of constant, cosine, found `step`"},
      {"runtime: {data: d, optimizer: {warmupSteps: 0.1}}",
       "runtime.optimizer.warmupSteps: expected a whole number, found `0.1`"},
      {"runtime: {data: d, optimizer: {clipNorm: 0}}",
       "runtime.optimizer.clipNorm: expected a number above 0, found `0`"},
      {"runtime: {data: d, optimizer: {name: lion}}",
       "runtime.optimizer.name: expected one of adamw, sgd, found `lion`"},
      {"runtime: {data: d, epochs: 0}", "runtime.epochs: expected a whole number, found `0`"},
      {"runtime: {data: d, seed: -1}", "runtime.seed: expected a whole number, found `-1`"},
      {"runtime: {data: d, batchSize: '${params.b}'}, params: {b: 1.5}",
       "runtime.batchSize: expected a whole number, found `1.5`"},
      {"runtime: {data: d, optimizer: {lr: 0}}",
       "runtime.optimizer.lr: expected a number above 0, found `0`"}};
  for (const auto& c : cases) {
    EXPECT_EQ(problems_of(kHead + "spec: {" + c.fields + "}"), "spec." + c.want);
  }
}

TEST(JobFile, AcceptsWhatIsJustWithinTheRules) {
  for (const char* fields :
       {"shell: a, nodes: 4096, ranksPerNode: 16", "shell: a, gpusPerRank: 0.01",
        "shell: a, timeLimit: 1s", "shell: a, env: {CUDA_VISIBLE_DEVICES: 1}",
        "shell: 'echo ${HOME} $((${job.nodes} * 2))'", "runtime: {data: d, seed: 0, epochs: 1}"}) {
    EXPECT_EQ(error_of([&] { load_spec(fields); }), "");
  }
}

std::string utf16(const std::string& ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

TEST(JobFile, EverySavedFormMeansTheSame) {
  const std::string clean = kHead + R"(spec:
  shell: |
    a
    b
  env: {A: "1.10", B: "true"}
  params: {lr: 10e-5}
  nodes: 2
)";
  const std::string want = to_json(load(clean));
  ASSERT_THAT(want, HasSubstr(R"("shell":"a\nb\n","params":{"lr":10e-5})"));
  ASSERT_THAT(want, HasSubstr(R"("env":{"A":"1.10","B":"true"})"));
  const std::string forms[] = {
      "\xEF\xBB\xBF" + clean,
      replace_all(clean, "\n", "\r\n"),
      utf16(clean, true),
      utf16(replace_all(clean, "\n", "\r\n"), false),
      "# über\n---\n" + replace_all(clean, "}\n", "}  # note\n") + "---\n",
      replace_all(clean, "\"", ""),
      replace_all(clean, "nodes: 2", "nodes: '2'"),
      replace_all(clean, "shell:", "command:"),
      replace_all(clean, "  nodes: 2", "  <<: [&size {nodes: 2}, *size, {nodes: 9}]"),
      clean + "status: {phase: Failed}\n",
      want,
      to_json(load(clean), Layout::Indented)};
  for (const auto& form : forms) EXPECT_EQ(to_json(load(form)), want) << form;
}

TEST(JobFile, NamesWhatKeepsAFileFromBeingRead) {
  std::string bomb = "a0: &a0 [x, x, x, x]\n";
  for (int i = 1; i < 30; ++i) bomb += formatted("a{0}: &a{0} [*a{1}, *a{1}, *a{1}]\n", i, i - 1);
  const struct {
    std::string text, want;
  } cases[] = {{"# nothing\n", "the file is empty"},
               {"[a]", "expected a job, found a list"},
               {kHead + "spec:\n\tshell: a", "tab"},
               {kHead + "---\n" + kHead, "keep one job in each file"},
               {std::string((1 << 20) + 1, '#'), "1 MiB"},
               {std::string(65, '[') + std::string(65, ']'), "nested more than 64 deep"},
               {bomb, "with its aliases expanded"}};
  for (const auto& c : cases) EXPECT_THAT(error_of([&] { load(c.text); }), HasSubstr(c.want));
}

TEST(JobFile, SizesAreExact) {
  const struct {
    std::string text;
    std::int64_t bytes;
  } cases[] = {{"8Gi", 8LL << 30}, {"8 GiB", 8LL << 30}, {"1.1G", 1'100'000'000}, {"1.5K", 1500}};
  for (const auto& c : cases) {
    const JobSpec spec = load_spec("shell: a, memoryPerRank: " + c.text);
    EXPECT_EQ(spec.memory_per_rank->count, c.bytes);
    EXPECT_EQ(from_json<JobSpec>(to_json(spec)).memory_per_rank->count, c.bytes);
  }
}

TEST(JobFile, OverridesReplaceFields) {
  const JobSpec spec =
      load_spec("shell: a, nodes: 2, timeLimit: 1h, params: {optim.lr: 1}",
                {"nodes=3", "spec.nodes=4", "failurePolicy.maxRestarts=2", "timeLimit=null",
                 "shell=[ -f x ]", "env.V=1.10", "passEnv=[A, B]", "params.optim.lr=2"});
  EXPECT_EQ(spec.nodes, 4);
  EXPECT_EQ(spec.failure_policy.max_restarts, 2);
  EXPECT_FALSE(spec.time_limit);
  EXPECT_EQ(spec.shell, "[ -f x ]");
  EXPECT_EQ(spec.env.at("V"), "1.10");
  EXPECT_EQ(spec.pass_env, (Strings{"A", "B"}));
  EXPECT_EQ(to_json(spec.params), R"({"optim.lr":2})");
}

TEST(JobFile, ErrorsInOverridesBlameTheFlag) {
  const auto error = [](const char* it) { return error_of([&] { load_spec("shell: a", {it}); }); };
  EXPECT_EQ(error("nodes=0"),
            "--set: spec.nodes: `0` is out of range\n  fix: use a number from 1 to 4096");
  EXPECT_EQ(error("shell.x=1"),
            "--set: spec.shell.x: `a` has no fields\n  fix: set the whole value instead");
  EXPECT_THAT(error("nodes"), HasSubstr("--set nodes: expected FIELD=VALUE"));
  EXPECT_THAT(error("a..b=1"), HasSubstr("expected FIELD=VALUE"));
  const LoadOptions flag{.overrides = {Override::of_flag("-n", "spec.ranksPerNode", Value(0))}};
  EXPECT_THAT(error_of([&] { load_job_command({"a"}, flag); }),
              testing::StartsWith("-n: spec.ranksPerNode: `0` is out of range"));
}

TEST(JobFile, PathsAndTheNameComeFromTheFile) {
  const TemporaryFolder folder;
  const fs::path file = folder.write(
      "mes données/My Run.yaml", kHead + "spec: {runtime: {data: ./d/}, checkpointDir: ../ckpt}");
  const TrainingJob job =
      std::get<LoadedJob>(load_file(file, read_document(file), {.base = "/elsewhere"})).job;
  const fs::path base = fs::canonical(file.parent_path());
  EXPECT_EQ(job.metadata.name, "my-run");
  EXPECT_EQ(job.spec.working_dir, base);
  EXPECT_EQ(job.spec.runtime->data, base / "d");
  EXPECT_EQ(job.spec.checkpoint_dir, base / "../ckpt");
  EXPECT_THAT(error_of([&] { read_document(folder / "none"); }), HasSubstr("does not exist"));

  EXPECT_EQ(load_spec("shell: a, workingDir: /w").working_dir, "/w");
  EXPECT_EQ(load_spec("runtime: {data: '${params.d}'}, params: {d: /d}").runtime->data,
            "${params.d}");
  EXPECT_EQ(load_spec("runtime: {data: '${params.d}'}, params: {d: d}").runtime->data,
            "/base/${params.d}");
  EXPECT_EQ(load_spec("runtime: {data: d, model: net.pt}").runtime->model, "/base/net.pt");
  EXPECT_EQ(load_spec("runtime: {data: d, model: '${params.m}'}, params: {m: cnn}").runtime->model,
            "${params.m}");
  EXPECT_EQ(load_job_command({"python", "-u", "src/Train_GPT.py"}, {}).job.metadata.name,
            "train-gpt");
}

TEST(JobFile, SurvivesARoundTripThroughItsOwnJson) {
  const TrainingJob job = load(kHead + R"(metadata: {name: a.b, labels: {x/y.z: 1.10}}
spec:
  command: [python, "", 1.10, "é \"q\" \\ \t 😀", "${params.v}"]
  params: {v: 1.10, id: 007, none: null, deep: {list: [1, true, "2"]}}
  gpusPerRank: 0.25
  memoryPerRank: 1500M
  env: {EMPTY: ""}
  timeLimit: 1-12:00:00
  failurePolicy: {gracePeriod: 0s}
)");
  const TrainingJob again = load(to_json(job));
  EXPECT_EQ(to_json(again), to_json(job));
  EXPECT_EQ(again.spec.command, (Strings{"python", "", "1.10", "é \"q\" \\ \t 😀", "${params.v}"}));
  EXPECT_EQ(to_json(again.spec.params),
            R"({"deep":{"list":[1,true,"2"]},"id":"007","none":null,"v":1.10})");
  EXPECT_EQ(again.spec.env, (Environment{{"EMPTY", ""}}));
  EXPECT_EQ(again.spec.time_limit, 36h);
  EXPECT_EQ(again.spec.failure_policy.grace_period, 0s);
}

template <class Record>
Record read_stored(const std::string& text) {
  const TemporaryFolder folder;
  return *read_record<Record>(folder.write("stored.json", text));
}

// These texts stand for files on users' disks: never edit them to make a test pass.
TEST(Stored, Format1OpensAndUnknownFieldsAreSkipped) {
  const std::string job = R"("job":{"apiVersion":"muster.dev/v1","kind":"TrainingJob",
    "metadata":{"name":"a"},"spec":{"command":["true"],"backend":"local","nodes":2,"later":1,
    "timeLimit":"1h30m","failurePolicy":{"maxRestarts":3}}})";
  const auto record = read_stored<JobRecord>(
      R"({"format":1,"id":"a-k3f9a","submitTime":"2025-01-02T03:04:05.006Z","later":{},)" + job +
      "}");
  EXPECT_EQ(record.id, "a-k3f9a");
  EXPECT_EQ(record.submit_time, Timestamp(1735787045006ms));
  EXPECT_EQ(record.job.spec.time_limit, 90min);
  EXPECT_EQ(record.job.spec.failure_policy.max_restarts, 3);
  EXPECT_EQ(read_stored<LaunchPlan>(R"({"format":1,"id":"a","dir":"/d",)" + job + "}").dir, "/d");
  EXPECT_TRUE(read_stored<CancelRequest>(R"({"format":1,"force":true})").force);

  const auto report = read_stored<LaunchReport>(R"({"format":1,"launch":2,"sequence":7,"status":{
    "id":"a-k3f9a","phase":"Failed","step":12,"metrics":{"loss":0.5},"later":[1],
    "ranks":[{"rank":0,"phase":"Failed","exitCode":3,"gpus":["4"]}],
    "verdict":{"reason":"RankFailed","culprits":[0],"location":"t.py:4 in f"}}})");
  EXPECT_EQ(report.status.ranks.at(0).exit_code, 3);
  EXPECT_EQ(report.status.metrics.at("loss"), 0.5);
  EXPECT_EQ(report.status.verdict->reason, Reason::RankFailed);
  EXPECT_TRUE(report.is_older_than({.launch = 3, .sequence = 1}));
  EXPECT_TRUE(report.is_older_than({.launch = 2, .sequence = 8}));
  EXPECT_FALSE(report.is_older_than(report));
}

TEST(Stored, NewerAndDamagedFilesAreRefusedClearly) {
  EXPECT_THAT(
      error_of([] { read_stored<JobRecord>(R"({"format":999})"); }),
      testing::AllOf(HasSubstr("stored.json: its format is 999, and this muster reads up to"),
                     HasSubstr("use the newer muster that wrote it")));
  EXPECT_THAT(
      error_of([] { read_stored<JobRecord>(R"({"format":1,"id)"); }),
      testing::AllOf(HasSubstr("stored.json: not valid JSON"), HasSubstr("restore the file")));
}

}  // namespace
}  // namespace muster
