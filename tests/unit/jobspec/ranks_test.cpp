// What each rank is started with: its place, its environment and its command.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "common/os/process.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/plan/substitution.h"
#include "support/checks.h"
#include "support/temporary_folder.h"

namespace muster {
namespace {

const AttemptFacts kAttempt{
    .job_id = "a-1", .checkpoint_dir = "/c", .master = {.addr = "head", .port = 4100}};
const Strings kSignsOfRanks{"RANK",
                            "LOCAL_RANK",
                            "GROUP_RANK",
                            "LOCAL_WORLD_SIZE",
                            "TORCHELASTIC_RUN_ID",
                            "SLURM_NTASKS",
                            "SLURM_PROCID",
                            "OMPI_COMM_WORLD_SIZE",
                            "PMI_RANK"};

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

// A valid job, planned on one machine or on several, inside some other launcher's environment.
struct AnyJob {
  explicit AnyJob(LaunchMode launch) {
    const std::optional<double> amounts[] = {{}, 0, 1, 2, 0.1, 0.25, 0.3, 1.0 / 3, 0.5, 0.9};
    const bool by_rank = launch == LaunchMode::Rank;
    spec.command = {"train", "${params.lr}"};
    spec.params = {{"lr", Value::plain("1.10")}};
    spec.launch = launch;
    spec.nodes = pick(1, 4);
    spec.ranks_per_node = pick(1, 11);
    spec.gpus_per_rank = amounts[pick(0, by_rank ? 9 : 3)];
    if (by_rank && spec.gpus_per_rank && pick(0, 1) == 1) spec.gpu_visibility = GpuVisibility::Rank;

    const bool one_machine = pick(0, 1) == 1;
    pool.resize(spec.gpus_per_node() * (one_machine ? spec.nodes : 1) + pick(0, 12));
    for (std::size_t i = 0; i < pool.size(); ++i) pool[i] = std::to_string(200 - i);
    auto offers = split_machine(spec, "box", pool);
    for (int node = 0; node < spec.nodes && !one_machine; ++node) {
      offers[node] = {.host = formatted("host{}", node), .gpus = pool};
    }
    NodeFacts facts{.inherited = {{"CUDA_VISIBLE_DEVICES", join(pool, ",")},
                                  {"MASTER_PORT", "1"},
                                  {"TORCHELASTIC_USE_AGENT_STORE", "True"}}};
    for (const auto& name : kSignsOfRanks) facts.inherited[name] = "99";
    for (const auto& node : plan = plan_ranks(spec, offers).nodes) {
      for (auto& it : rank_processes(spec, kAttempt, node, facts))
        processes.push_back(std::move(it));
    }
  }

  JobSpec spec;
  Strings pool;
  std::vector<NodePlan> plan;
  std::vector<RankProcess> processes;
};

RC_GTEST_PROP(Ranks, AreDenseAndAgreeOnTheJob, ()) {
  const AnyJob job(LaunchMode::Rank);
  RC_ASSERT(std::ssize(job.processes) == job.spec.world_size());
  for (int rank = 0; rank < job.spec.world_size(); ++rank) {
    const Environment& seen = job.processes[rank].environment;
    const auto number = [&](const char* name) { return std::stoi(seen.at(name)); };
    RC_ASSERT(number("RANK") == rank);
    RC_ASSERT(number("WORLD_SIZE") == job.spec.world_size());
    RC_ASSERT(number("LOCAL_RANK") < number("LOCAL_WORLD_SIZE"));
    RC_ASSERT(number("GROUP_RANK") * number("LOCAL_WORLD_SIZE") + number("LOCAL_RANK") == rank);
    RC_ASSERT(number("GROUP_WORLD_SIZE") * number("LOCAL_WORLD_SIZE") == number("WORLD_SIZE"));
    RC_ASSERT(seen.at("MASTER_ADDR") + ":" + seen.at("MASTER_PORT") == "head:4100");
    RC_ASSERT(seen.at("MUSTER_PARAMS") == R"({"lr":1.10})");
    RC_ASSERT(seen.at("MUSTER_DIST_BACKEND") == job.plan[0].dist_backend);
    RC_ASSERT(!seen.contains("TORCHELASTIC_USE_AGENT_STORE"));
    RC_ASSERT(join(job.processes[rank].command, " ") == "train 1.10");
  }
}

RC_GTEST_PROP(Ranks, GetValidDevicesAndNoMoreThanTheirShare, ()) {
  const AnyJob job(LaunchMode::Rank);
  const double asked = job.spec.gpus_per_rank.value_or(0);
  std::map<std::string, int> users;
  for (const auto& node : job.plan) {
    for (const auto& place : node.ranks) {
      const Environment& seen = job.processes[place.rank].environment;
      const Strings visible = split(seen.at("CUDA_VISIBLE_DEVICES"), ',');
      const std::string& device = seen.at("MUSTER_DEVICE");
      if (job.spec.gpus_per_rank) {
        RC_ASSERT(place.gpus.size() == static_cast<std::size_t>(std::ceil(asked)));
        RC_ASSERT(visible.empty() == (asked == 0));
      } else {
        RC_ASSERT(visible == job.pool);
      }
      if (place.gpus.empty()) {
        RC_ASSERT(device + " " + node.dist_backend == "cpu gloo");
      } else {
        RC_ASSERT(device.starts_with("cuda:"));
        RC_ASSERT(visible.at(std::stoul(device.substr(5))) == place.gpus[0]);
      }
      for (const auto& gpu : place.gpus) {
        RC_ASSERT(contains(visible, gpu) && contains(job.pool, gpu));
        const int sharers = ++users[node.host + "/" + gpu];
        RC_ASSERT(sharers * std::min(asked, 1.0) <= 1 + 1e-9);
        RC_ASSERT(sharers == 1 || node.dist_backend == "gloo");
      }
    }
  }
}

RC_GTEST_PROP(Ranks, UnderLaunchNodeNothingSaysThatTheyAreStarted, ()) {
  const AnyJob job(LaunchMode::Node);
  RC_ASSERT(std::ssize(job.processes) == job.spec.nodes);
  for (int node = 0; node < job.spec.nodes; ++node) {
    const Environment& seen = job.processes[node].environment;
    for (const auto& name : kSignsOfRanks) RC_ASSERT(!seen.contains(name));
    RC_ASSERT(std::stoi(seen.at("NODE_RANK")) == node);
    RC_ASSERT(std::stoi(seen.at("PET_NODE_RANK")) == node);
    RC_ASSERT(std::stoi(seen.at("PET_NPROC_PER_NODE")) == job.spec.ranks_per_node);
    RC_ASSERT(std::stoi(seen.at("WORLD_SIZE")) == job.spec.world_size());
    RC_ASSERT(seen.at("PET_MASTER_PORT") + seen.at("MASTER_PORT") == "41004100");
  }
}

TEST(Ranks, GetTheDocumentedGpus) {
  using enum GpuVisibility;
  const struct {
    std::optional<double> gpus;
    GpuVisibility visibility;
    std::string pool, want;
  } cases[] = {{1, Node, "4,5,6,7", "4,5 0 cuda:0 | 4,5 1 cuda:1 | nccl"},
               {1, Rank, "4,5,6,7", "4 0 cuda:0 | 5 0 cuda:0 | nccl"},
               {0.4, Node, "4,5,6,7", "4 0 cuda:0 | 4 0 cuda:0 | gloo"},
               {2, Node, "4,5,6,7", "4,5,6,7 0 cuda:0 | 4,5,6,7 1 cuda:2 | nccl"},
               {0, Node, "4,5,6,7", " 0 cpu |  1 cpu | gloo"},
               {{}, Node, "4,5,6,7", "unset 0 cuda:0 | unset 1 cuda:1 | nccl"},
               {{}, Node, "4", "unset 0 cpu | unset 1 cpu | gloo"},
               {1, Rank, "MIG-a,MIG-b", "MIG-a 0 cuda:0 | MIG-b 0 cuda:0 | gloo"},
               {1, Node, "MIG-a,MIG-b", "MIG-a 0 cuda:0 | MIG-b 0 cuda:0 | gloo"},
               {{}, Node, "MIG-a,MIG-b", "MIG-a 0 cuda:0 | MIG-b 0 cuda:0 | gloo"},
               {{}, Node, "0,1,MIG-a", "0 0 cuda:0 | 1 0 cuda:0 | nccl"},
               {{}, Node, "MIG-a", "unset 0 cpu | unset 1 cpu | gloo"}};
  for (const auto& c : cases) {
    const JobSpec spec{.command = {"a"},
                       .ranks_per_node = 2,
                       .gpus_per_rank = c.gpus,
                       .gpu_visibility = c.visibility};
    const NodePlan node = plan_ranks(spec, {{.host = "box", .gpus = split(c.pool, ',')}}).nodes[0];
    std::string got;
    for (const auto& process : rank_processes(spec, kAttempt, node, {})) {
      const Environment& seen = process.environment;
      got += formatted("{} {} {} | ", lookup(seen, "CUDA_VISIBLE_DEVICES").value_or("unset"),
                       seen.at("LOCAL_RANK"), seen.at("MUSTER_DEVICE"));
    }
    EXPECT_EQ(got + node.dist_backend, c.want);
  }
}

TEST(Ranks, NodesOfOneMachineGetDifferentMigInstances) {
  const JobSpec spec{.nodes = 2};
  const auto plan = plan_ranks(spec, split_machine(spec, "box", {"MIG-a", "MIG-b"})).nodes;
  EXPECT_EQ(plan[0].ranks[0].visible_gpus, Strings{"MIG-a"});
  EXPECT_EQ(plan[1].ranks[0].visible_gpus, Strings{"MIG-b"});
}

TEST(Ranks, NcclsConfigurationFilesBeatOurDefaults) {
  const JobSpec spec{.command = {"a"}};
  const NodePlan node = plan_ranks(spec, {{.host = "box", .gpus = {"0"}}}).nodes[0];
  const auto settings = [&](const Strings& in_files) {
    const NodeFacts facts{.interface = "eth0", .set_by_nccl_conf = in_files};
    const Environment seen = rank_processes(spec, kAttempt, node, facts)[0].environment;
    return lookup(seen, "NCCL_SOCKET_IFNAME").value_or("unset") + " " +
           lookup(seen, "NCCL_DEBUG").value_or("unset");
  };
  EXPECT_EQ(settings({}), "eth0 WARN");
  EXPECT_EQ(settings({"NCCL_SOCKET_IFNAME"}), "unset WARN");
  EXPECT_EQ(settings({"NCCL_DEBUG"}), "eth0 unset");
}

TEST(Ranks, TooFewGpusAreRefused) {
  const JobSpec spec{.ranks_per_node = 2, .gpus_per_rank = 1};
  EXPECT_EQ(error_of([&] { plan_ranks(spec, {{.host = "box", .gpus = {"0"}}}); }),
            "the job needs 2 GPUs on each node, and box has 1\n  fix: lower `gpusPerRank` or "
            "`ranksPerNode`, or check CUDA_VISIBLE_DEVICES there");
}

TEST(Ranks, SetupBeatsEnvWhichBeatsWhatIsInherited) {
  const JobSpec spec{.command = {"a"},
                     .ranks_per_node = 2,
                     .cpus_per_rank = 3,
                     .env = {{"A", "r${rank.global}"}, {"B", "env"}}};
  const NodeFacts facts{.inherited = {{"A", "old"}, {"B", "setup"}, {"C", "old"}},
                        .set_by_setup = {"B"}};
  auto seen = rank_processes(spec, kAttempt, plan_ranks(spec, {{.host = "box"}}).nodes[0], facts)[1]
                  .environment;
  EXPECT_EQ((Strings{seen["A"], seen["B"], seen["C"], seen["OMP_NUM_THREADS"]}),
            (Strings{"r1", "setup", "old", "3"}));
}

TEST(Substitution, ReplacesKnownNamesOnce) {
  const Substitutions values{{"params.a", "${params.b}"}, {"params.b", "B"}};
  EXPECT_EQ(substitute("${params.a} ${params.b}${params.b}", values), "${params.b} BB");
  EXPECT_EQ(substitute("${HOME} $${params.b} ${X:-${params.b}} ${params.b", values),
            "${HOME} ${params.b} ${X:-B} ${params.b");
}

RC_GTEST_PROP(Substitution, EscapedTextComesOutAsItWent, ()) {
  const Strings pieces{"$", "{", "}", "${", "params.", "b", "job.id", "${params.b}", "${HOME}"};
  const std::string text = join(*rc::gen::container<Strings>(rc::gen::elementOf(pieces)), "");
  const std::string escaped = escape_references(text);
  RC_ASSERT(substitute(escaped, {{"params.b", "B"}, {"job.id", "J"}}) == text);
  for (const auto& name : references_in(escaped)) RC_ASSERT(!is_ours(name));
}

// Runs `script`, where @V is short for ${params.v}. Its `show` prints each argument in angle
// brackets.
std::string output_of(const std::string& shell, const std::string& script,
                      const std::string& value) {
  const TemporaryFolder folder;
  folder.write("matches-a-glob", "");
  const std::string show = "show() { printf '<%s>' \"$@\"; }\n";
  ShellScript made =
      substitute_in_shell(show + replace_all(script, "@V", "${params.v}"), {{"params.v", value}});
  made.variables["PATH"] = setting("PATH").value_or("");
  const Captured result = capture({.command = {shell, "-c", made.text},
                                   .environment = made.variables,
                                   .directory = folder.path()},
                                  60s);
  return result.output + result.errors + (path_exists(folder / "ran") ? "THE VALUE WAS RUN" : "");
}

RC_GTEST_PROP(Substitution, AnyValueIsOneUnchangedWordInARealShell, ()) {
  const Strings pieces{" ",           "\n",     "\t",      "'",      "\"", "\\",   "$",
                       "*",           "`>ran`", "$(>ran)", ";>ran;", "é",  "#",    "a",
                       "${params.v}", "$HOME",  "\nE\n",   "~",      ")",  "{a,b}"};
  const std::string value = join(*rc::gen::container<Strings>(rc::gen::elementOf(pieces)), "");
  const struct {
    const char *line, *prints;
  } contexts[] = {
      {"show @V", "<@V>"},
      {"show a@V@Vb", "<a@V@Vb>"},
      {"show \"it's @V\"", "<it's @V>"},
      {"show '\" @V\\'", "<\" @V\\>"},
      {"show $@V \"$@V\" '$@V' \"`show $@V`\" \\$@V",
       "<${params.v}><${params.v}><${params.v}><<${params.v}>><$@V>"},
      {"show \"$(show @V '@V' \"@V\")\"", "<<@V><@V><@V>>"},
      {"show \"`show @V '@V'`\"", "<<@V><@V>>"},
      {"show ${UNSET:-@V} \"${UNSET:-@V}\"", "<@V><@V>"},
      {"x=@V; (show \"$x\" \\' @V)", "<@V><'><@V>"},
      {"# it's @V\nshow @V", "<@V>"},
      {"n=1; show $((1 << n))\nshow @V", "<2><@V>"},
      {"cat <<E\n'@V' \"@V\"\n E\n$(show @V '@V')\nE", "'@V' \"@V\"\n E\n<@V><@V>\n"},
      {"cat <<-END-1; cat <<'A B'\n\t' @V\n\tEND-1\n\"\nA B\nshow @V", "' @V\n\"\n<@V>"}};
  std::string script, want;
  for (const auto& context : contexts) {
    script += std::string(context.line) + "\n";
    want += replace_all(context.prints, "@V", value);
  }
  RC_ASSERT(output_of("dash", script, value) == want);
  RC_ASSERT(output_of("bash", script + "show $'\\'@V\\t'", value) == want + "<'" + value + "\t>");
}

TEST(Substitution, KeepsTheShellsOwnMeaning) {
  for (const char* shell : {"bash", "dash"}) {
    EXPECT_EQ(output_of(shell, "show $((@V * (@V + 1)))", "3"), "<12>");
    EXPECT_EQ(output_of(shell, "show \\@V; cat <<E\n\\@V\nE", "3"), "<${params.v}>${params.v}\n");
  }
}

TEST(Substitution, FindsValuesThatArithmeticWouldEvaluate) {
  const struct {
    const char* script;
    bool found;
  } cases[] = {{"echo $((${v}))", true},     {"echo \"$((2 * (\"${v}\")))\"", true},
               {"((n = ${v}))", true},       {"cat <<E\n$((${v}))\nE", true},
               {"echo $((1)) ${v}", false},  {"echo $(($(wc -l <${v})))", false},
               {"((a ${v}; b) | c)", false}, {"echo '$((${v}))'", false}};
  for (const auto& c : cases) {
    EXPECT_EQ(substitute_in_shell(c.script, {{"v", ""}}).in_arithmetic, Strings(c.found, "v"))
        << c.script;
  }
}

}  // namespace
}  // namespace muster
