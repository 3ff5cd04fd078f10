// One rank of the scenario that its argument names. As in a user's program, nothing is caught.
#include <iostream>
#include <map>
#include <string_view>

#include "collectives.h"
#include "faults.h"
#include "training.h"

int main(int argc, char** argv) {
  using namespace scenarios;
  const std::map<std::string_view, void (*)(muster::Job&)> named{
      {"planned-collectives", planned_collectives},
      {"background", background},
      {"barrier", barrier},
      {"bad-arguments", bad_arguments},
      {"until-told-to-stop", until_told_to_stop},
      {"until-a-peer-is-lost", until_a_peer_is_lost},
      {"last-rank-differs", last_rank_differs},
      {"last-rank-starts-another", last_rank_starts_another},
      {"planned-training", planned_training},
      {"other-operation", other_operation},
      {"other-size", other_size},
      {"other-root", other_root},
      {"other-model", other_model},
      {"returns-early", returns_early},
      {"throws", throws},
      {"crashes", crashes},
      {"stalls", stalls},
      {"outlasts-the-timeout", outlasts_the_timeout},
      {"exits", exits},
      {"endless", endless},
      {"straggles", straggles},
      {"healthy", healthy}};
  if (argc != 2 || !named.contains(argv[1])) {
    std::cerr << "usage: library-rank SCENARIO, which is one of:\n";
    for (const auto& [name, scenario] : named) std::cerr << "  " << name << '\n';
    return 2;
  }
  muster::Job job;  // join
  say("transport: ", job.transport());
  named.at(argv[1])(job);
}
