#include <cstdlib>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "options.h"
#include "placement.h"
#include "trainer.h"
#include "usage.h"

namespace {

// In one write, so that ranks that share a terminal do not mix their lines.
void complain(const std::string& message) { std::cerr << "muster-train: " + message + "\n"; }

}  // namespace

int main(int argc, char** argv) {
  using namespace muster::runtime;
  try {
    const Options options = parse_options(std::vector<std::string_view>(argv + 1, argv + argc));
    if (options.help) {
      std::cout << help_text();
    } else {
      train(options, read_placement(std::getenv));
    }
    return 0;
  } catch (const UsageError& error) {
    complain(std::string(error.what()) + "; see muster-train --help");
    return 2;
  } catch (const std::exception& error) {
    complain(error.what());
    return 1;
  }
}
