#include "jobspec/plan/launchers.h"

#include <gmock/gmock.h>

#include "common/doc/codec.h"
#include "jobspec/load/job_file.h"

namespace muster {
namespace {

JobSpec spec_of(const std::string& fields) {
  return load_job_text("{apiVersion: muster.dev/v1, kind: TrainingJob, spec: {" + fields + "}}",
                       "job", {.base = "/"})
      .job.spec;
}

TEST(Launchers, AScriptIsReadAsItsCommands) {
  EXPECT_EQ(commands_in("cd 'a b' && x=\"c \\\"d\\\"\" run \\\n  e\\ f '' # g; h\ni#j | k; 'l"),
            (std::vector<Strings>{
                {"cd", "a b"}, {"x=c \"d\"", "run", "e f", ""}, {"i#j"}, {"k"}, {"l"}}));
}

TEST(Launchers, APlainOneRunsOnceOnEachNode) {
  const std::pair<const char*, int> cases[] = {
      {"command: [torchrun, train.py]", 1},
      {"command: [/env/bin/torchrun, --nproc_per_node=4, train.py]", 4},
      {"command: [torchrun, --standalone, --nproc-per-node, 3, train.py]", 3},
      {"command: [torchrun, --standalone, train.py, --nproc-per-node, 3]", 1},
      {"command: [torchrun, --nproc-per-node, gpu, train.py]", 1},
      {"command: [torchrun, --nproc-per-node, 3, train.py], ranksPerNode: 2", 2},
      {"command: [torchrun, --nproc-per-node, 4, train.py], gpusPerRank: 4", 1},
      {"command: [python3.11, -u, -m, torch.distributed.run, train.py]", 1},
      {"command: [accelerate, launch, --multi_gpu, --num_processes, 8, t.py], nodes: 2", 4},
      {"command: [python, -X, faulthandler, -m, torch.distributed.run, --nproc, 2, t.py]", 2},
      {"command: [deepspeed, --num_gpus=2, train.py]", 2},
      {"command: [env, A=1, uv, run, torchrun, train.py]", 1},
      {"command: [bash, -euo, pipefail, -c, 'cd src && torchrun --nproc-per-node=2 t.py']", 2},
      {"command: torchrun train.py | tee log", 1},
      {"shell: 'exec torchrun --node-rank $NODE_RANK t.py $RANKING'", 1}};
  for (const auto& [fields, ranks] : cases) {
    const JobSpec spec = spec_of(fields);
    EXPECT_EQ(spec.launch, LaunchMode::Node) << fields;
    EXPECT_EQ(spec.ranks_per_node, ranks) << fields;
  }
}

TEST(Launchers, AnythingElseRunsOnceForEachRank) {
  for (const char* fields :
       {"command: [python, train.py, torchrun]", "command: [python, -m, train, -m, deepspeed]",
        "command: [python, deepspeed]", "command: [accelerate, config]",
        "command: [bash, torchrun]", "shell: echo 'a; torchrun'", "shell: \"true # torchrun\"",
        "command: [torchrun, t.py], launch: rank",
        "command: [torchrun, --standalone, t.py], nodes: 2",
        "command: [torchrun, --node-rank, '${rank.global}', t.py]",
        "shell: 'torchrun --node-rank ${RANK} t.py'", "command: [torchrun, t.py], gpusPerRank: 0.5",
        "command: [torchrun, t.py], slurm: {rankEnv: true}"}) {
    EXPECT_EQ(spec_of(fields).launch, LaunchMode::Rank) << fields;
  }
}

TEST(Launchers, AChoiceOutlastsBeingSentToAServer) {
  TrainingJob job{.metadata = {.name = "job"},
                  .spec = spec_of("command: [torchrun, --nproc-per-node=2, t.py], launch: rank")};
  const JobSpec again = load_job_text(to_json(job), "request", {.base = "/"}).job.spec;
  EXPECT_EQ(again.launch, LaunchMode::Rank);
  EXPECT_EQ(again.ranks_per_node, 1);
}

}  // namespace
}  // namespace muster
