// What muster asks of Slurm, and what it makes of the answers.
#include <gmock/gmock.h>

#include "backends/slurm/allocation.h"
#include "backends/slurm/observation.h"
#include "backends/slurm/pending_reasons.h"
#include "backends/slurm/script.h"
#include "controller/home/reconciler.h"
#include "jobspec/load/job_file.h"
#include "support/checks.h"

namespace muster {
namespace {

using testing::HasSubstr;
using testing::IsSupersetOf;

JobSpec spec_of(const std::string& fields) {
  const std::string head = "apiVersion: muster.dev/v1\nkind: TrainingJob\n";
  return load_job_text(head + "spec: {shell: x, " + fields + "}", "job.yaml", {.base = "/base"})
      .job.spec;
}

class GoldenScript : public testing::TestWithParam<std::string> {};

TEST_P(GoldenScript, IsWhatItsJobRendersTo) {
  const std::string stem = fs::path(TEST_FOLDER "/golden") / GetParam();
  const LaunchPlan plan{
      .id = GetParam() + "-k3f9a",
      .dir = "/scratch/muster/jobs/" + GetParam() + "-k3f9a",
      .job = load_job_text(read_file(stem + ".yaml").value(), "job", {.base = "/home/ada"}).job};
  const std::string script = render_script(plan, "/opt/muster/muster-agent", default_template());
  if (setting("REWRITE_GOLDEN")) replace_file(stem + ".sbatch", script);
  EXPECT_EQ(script, read_file(stem + ".sbatch").value_or("")) << "REWRITE_GOLDEN=1 accepts it";
}

INSTANTIATE_TEST_SUITE_P(Slurm, GoldenScript,
                         testing::Values("plain", "full", "hostile", "apptainer", "pyxis"));

TEST(SlurmContainer, MountsTheRuntimesFiles) {
  const auto words_with = [](const std::string& model) {
    LaunchPlan plan{.id = "a", .dir = "/jobs/a"};
    plan.job.spec = spec_of("slurm: {container: {image: a.sif}}");
    plan.job.spec.runtime = {.model = model, .data = "/sets/a.safetensors"};
    return container_words(plan, "/opt/agent");
  };
  const std::string always = "/opt,/jobs,/sets/a.safetensors";
  EXPECT_THAT(words_with("cnn"), testing::Contains(always + ",/base"));
  EXPECT_THAT(words_with("/nets/a.pt"), testing::Contains(always + ",/nets/a.pt,/base"));
}

TEST(SlurmContainer, TellsEnrootWhetherToMountTheDriver) {
  const auto devices = [](const std::string& fields, const Environment& inherited = {}) {
    const JobSpec spec = spec_of(fields + ", slurm: {container: {runtime: pyxis, image: a}}");
    return lookup(container_variables(spec, inherited), "NVIDIA_VISIBLE_DEVICES").value_or("");
  };
  EXPECT_EQ(devices("gpusPerRank: 1"), "all");
  EXPECT_EQ(devices("gpusPerRank: 0"), "void");
  EXPECT_EQ(devices("nodes: 1"), "");
  EXPECT_EQ(devices("gpusPerRank: 1", {{"NVIDIA_VISIBLE_DEVICES", "1"}}), "");
  EXPECT_EQ(devices("gpusPerRank: 1, env: {NVIDIA_VISIBLE_DEVICES: none}"), "none");
}

TEST(SlurmScript, AsksForGpusInTheWayThatTheOptionsDo) {
  const auto script = [](const std::string& slurm) {
    LaunchPlan plan{.id = "a", .dir = "/jobs/a"};
    plan.job.spec = spec_of("gpusPerRank: 2, slurm: " + slurm);
    return render_script(plan, "/agent", "${muster.directives}\n");
  };
  for (const auto& [slurm, gres] :
       Environment{{"{options: [--gres=gpu]}", "gpu:2"},
                   {"{gpuType: a100, options: ['--gres=tmp:9,gpu']}", "tmp:9,gpu:a100:2"},
                   {"{options: ['--gres gres/gpu:v100:4']}", "gpu:v100:4"},
                   {"{options: ['--gres=gpu:a:1,gpu:b:1']}", "gpu:a:1,gpu:b:1"}}) {
    EXPECT_THAT(script(slurm), HasSubstr("--gres=" + gres + "\n"));
    EXPECT_THAT(script(slurm), testing::Not(HasSubstr("--gpus-per-node")));
  }
  EXPECT_THAT(script("{options: ['--gres=tmp:9']}"), HasSubstr("--gpus-per-node=2"));
}

TEST(SlurmQueue, KnowsTheClusterOfEachJob) {
  const QueueSnapshot snapshot{
      .jobs = parse_queue("CLUSTER: east\nJOBID|STATE|REASON|NAME|WORK_DIR|\n1|PENDING|None|a|/a|\n"
                          "\nCLUSTER: west\n1|RUNNING|None|b|/b|\n")};
  ASSERT_EQ(snapshot.jobs.size(), 2);
  EXPECT_EQ(snapshot.find("", "b")->cluster, "west");
}

TEST(SlurmValidation, RefusesWhatWouldSilentlyGoWrong) {
  for (const auto& [fields, problem] : Environment{
           {R"(slurm: {partition: "a\nb"})", "partition: an #SBATCH line cannot hold"},
           {R"(slurm: {mail: {user: "a\rb"}})", "mail.user: an #SBATCH line cannot hold"},
           {R"(slurm: {options: ["--comment=a\nb"]})", "options[0]: an #SBATCH line cannot hold"},
           {"slurm: {options: [-N2]}", "is not a long option"},
           {"slurm: {options: [--exclusive, --nodes 2]}", "options[1]: muster decides --nodes"},
           {"slurm: {options: [--node=2]}", "muster decides --nodes"},
           {"slurm: {options: [--out=log]}", "muster decides --output"},
           {"slurm: {qos: a, options: [--qos=b]}", "--qos is also given by a field"},
           {"slurm: {partition: a, options: [--part=b]}", "--partition is also given by a field"},
           {"gpusPerRank: 1, slurm: {options: [--gpus=1]}", "--gpus is also given by a field"},
           {"slurm: {gpuType: a100}", "asks for no GPUs"},
           {"launch: node, slurm: {rankEnv: true}", "rankEnv: under `launch: node`"},
           {"launch: node, slurm: {cpuBind: ranks}", "cpuBind: under `launch: node`"},
           {"slurm: {container: {image: --help}}", "is not an image"},
           {"cpusPerRank: 2, slurm: {options: [--cpus-per-gpu=2]}", "is also given by a field"},
           {"gpusPerRank: 2, slurm: {options: ['--gres=gpu:1']}", "asks for 1 GPU, and each"},
           {"gpusPerRank: 1, slurm: {gpuType: a, options: ['--gres=gpu:b:1']}", "another type, b"},
           {"slurm: {options: [--clusters]}", "--clusters has no value"},
           {"slurm: {requeueAtTimeLimit: {warning: 0s}}", "warning: this is too short"},
           {"timeLimit: 5m, slurm: {requeueAtTimeLimit: {}}", "a warning of 5m does not fit"}}) {
    EXPECT_THAT(error_of([&text = fields] { spec_of(text); }), HasSubstr(problem));
  }
  EXPECT_NO_THROW(spec_of("slurm: {options: [--gpus=1, --time-min=5, --nodelist=a, --mem=1G]}"));
  EXPECT_EQ(check_container(spec_of("workingDir: 'a,b', slurm: {container: {image: i}}")).size(),
            1);
}

TEST(SlurmQueue, ExplainsWhyAJobWaits) {
  EXPECT_EQ(explain_pending("7", "None"), "Slurm job 7 is queued.");
  EXPECT_EQ(explain_pending("7", "Novel"), "Slurm job 7 is queued: Novel.");
  for (const char* reason : {"DependencyNeverSatisfied", "PartitionTimeLimit", "QOSMinGRES",
                             "QOSMaxWallDurationPerJobLimit", "AssocMaxGRESPerJob"}) {
    EXPECT_THAT(explain_pending("7", reason), HasSubstr("can never start"));
  }
  for (const char* reason : {"Dependency", "QOSMaxJobsPerUserLimit", "AssocGrpGRES",
                             "ReqNodeNotAvail, UnavailableNodes:gpu[1-2]"}) {
    EXPECT_THAT(explain_pending("7", reason), HasSubstr(formatted("({}).", reason)));
    EXPECT_THAT(explain_pending("7", reason), HasSubstr("is queued: "));
  }
}

TEST(SlurmQueue, AsksLessOftenAsAJobStaysTheSame) {
  EXPECT_EQ(acceptable_age(0s, 60s), 2s);
  EXPECT_EQ(acceptable_age(30s, 60s), 15s);
  EXPECT_EQ(acceptable_age(24h, 60s), 60s);
  EXPECT_EQ(acceptable_age(0s, 1s), 1s);
}

TEST(SlurmQueue, ReadsEachState) {
  using enum Observation::State;
  const QueueSnapshot snapshot{
      .jobs = parse_queue("a banner\n1|PENDING|Priority|a|\n2|COMPLETING|None|b|\n"
                          "3|SUSPENDED|None|c|\n4|TIMEOUT|TimeLimit|d|\n5|FAILED|None|e|\n")};
  const auto seen = [&](const char* number) {
    return observe_entry(number, snapshot.find(number, ""));
  };
  EXPECT_EQ(snapshot.find("", "c")->number, "3");
  EXPECT_EQ(seen("1").state, Queued);
  EXPECT_EQ(seen("2").state, Active);
  EXPECT_EQ(seen("3").state, Suspended);
  EXPECT_EQ(seen("4").outcome.value().verdict->reason, Reason::TimeLimit);
  EXPECT_EQ(seen("5").state, Gone);
  EXPECT_FALSE(seen("5").outcome);
  EXPECT_EQ(seen("6").outcome.value().verdict->reason, Reason::Unknown);
}

TEST(Allocation, IsReadFromTheEnvironment) {
  EXPECT_FALSE(Allocation::from({}));
  EXPECT_FALSE(Allocation::from({{"SLURM_JOB_ID", "7"}}));
  Environment environment{{"SLURM_JOB_ID", "7"},
                          {"SLURM_JOB_NUM_NODES", "3"},
                          {"SLURM_JOB_CPUS_PER_NODE", "8(x2),4"},
                          {"SLURM_GPUS_PER_NODE", "a100:2"},
                          {"SLURM_STEP_ID", "4294967290"}};
  const Allocation shell = Allocation::from(environment).value();
  EXPECT_EQ(std::tuple(shell.nodes, shell.cpus_per_node, shell.gpus_per_node, shell.in_step),
            std::tuple(3, 4, 2, false));
  environment["SLURM_STEP_ID"] = "-5";  // a batch script's
  EXPECT_FALSE(Allocation::from(environment).value().in_step);
  environment["SLURM_STEP_ID"] = "0";
  environment["SLURM_GPUS_ON_NODE"] = "1";
  EXPECT_TRUE(Allocation::from(environment)->in_step);
  EXPECT_EQ(Allocation::from(environment)->gpus_per_node, 1);
}

TEST(Allocation, AStepTakesOnlyItsShare) {
  Allocation allocation{.number = "7", .nodes = 2, .cpus_per_node = 16, .gpus_per_node = 4};
  const auto step = [&](const char* fields) {
    return step_command(spec_of(fields), allocation, "a");
  };
  EXPECT_THAT(step("nodes: 2"), IsSupersetOf({"--jobid=7", "--ntasks=2", "--overlap"}));
  EXPECT_THAT(step("gpusPerRank: 1"),
              IsSupersetOf({"--exact", "--cpus-per-task=4", "--gpus-per-node=1", "--mem=0"}));
  EXPECT_THAT(step("gpusPerRank: 1, ranksPerNode: 2, cpusPerRank: 3, memoryPerRank: 1Gi"),
              IsSupersetOf({"--cpus-per-task=6", "--gpus-per-node=2", "--mem=2048M"}));
  allocation.in_step = true;
  EXPECT_THAT(step("gpusPerRank: 1"), testing::Contains("--overlap"));
}

TEST(Reconcile, CompletesWhatAKilledLeaderForesaw) {
  using enum Observation::State;
  const Verdict preempted{.reason = Reason::Preempted, .message = "Preempted."};
  LaunchReport report{.status = {.phase = Phase::Running, .attempts = {{}}}};
  const auto status = [&](const Observation& seen) {
    return reconcile({.report = report, .observation = seen}, Timestamp(1h)).status;
  };
  EXPECT_EQ(status({Suspended}).phase, Phase::Suspended);
  EXPECT_EQ(status({Queued}).attempts[0].verdict.value().reason, Reason::NodeLost);

  report.outlook = Outcome::disruption(preempted);
  EXPECT_EQ(status({Queued, "Queued."}).message, "Queued. Its last launch ended: Preempted.");
  EXPECT_EQ(status({Queued}).disruptions, 1);
  EXPECT_EQ(status({Gone, "", Outcome{Phase::Cancelled}}).phase, Phase::Cancelled);

  report.outlook = Outcome::failure(preempted);
  EXPECT_EQ(status({Gone, "", Outcome{Phase::Failed, "Forgotten."}}).message, "Preempted.");
}

TEST(Cluster, IsKnownByItsNameAndItsController) {
  const std::string ours = parse_cluster(
      "Configuration data as of noon\nClusterName = linux\nSlurmctldHost[0] = head(10.0.0.1)\n"
      "SlurmctldHost[1] = spare\nSchedulerParameters = a=1\n");
  EXPECT_EQ(ours, "linux@head");
  for (const char* same : {"linux@head", "Linux", ""}) EXPECT_TRUE(may_be_same_cluster(ours, same));
  for (const char* other : {"linux@far", "lin"}) EXPECT_FALSE(may_be_same_cluster(ours, other));
}

TEST(JobHandle, NamesATaskOnlyOfItsOwnArray) {
  const Environment task{{"SLURM_ARRAY_JOB_ID", "7"}, {"SLURM_ARRAY_TASK_ID", "3"}};
  EXPECT_EQ(handle_of_slurm_job("7", task).target(), "7_3");
  EXPECT_EQ(handle_of_slurm_job("9", task).target(), "9");
}

}  // namespace
}  // namespace muster
