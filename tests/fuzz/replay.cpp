// Stands in for libFuzzer outside a fuzzing build: it runs each file of a folder once.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "fuzzing.h"

int main(int argc, char** argv) {
  muster::require(argc == 2 && !std::filesystem::is_empty(argv[1]), "a folder of inputs is given");
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::ostringstream input;
    input << std::ifstream(entry.path()).rdbuf();
    muster::fuzz(input.str());
  }
}
