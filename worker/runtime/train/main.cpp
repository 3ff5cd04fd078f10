#include <malloc.h>

#include <exception>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "base/usage.h"
#include "train/complain.h"
#include "train/dataset.h"
#include "train/fit.h"
#include "train/options.h"
#include "train/trainer.h"

namespace {

// Left alone, glibc gives a step's tensors back to the kernel, and the next step faults them in.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace muster::runtime;
  try {
    const Options options = parse_options(std::vector<std::string_view>(argv + 1, argv + argc));
    if (!options.help.empty()) {
      std::cout << options.help;
      return 0;
    }
    keep_freed_memory();
    // Before joining, so that bad files fail without waiting for the other ranks.
    const Dataset dataset = open_dataset(options.data);
    check_fit(options, dataset);
    return train(options, dataset);
  } catch (const UsageError& error) {
    complain(std::string(error.what()) + "; see muster-train --help");
    return 2;
  } catch (const std::exception& error) {
    complain(error.what());
    return 1;
  }
}
