#include "worker/devices/check_scripts.h"

#include "worker/devices/gpu_tool.h"

namespace muster {
namespace {

constexpr struct {
  const char *name, *text;
} kCheckScripts[] = {
#include "check_scripts.inc"
};

}  // namespace

const char* nvml_script() { return kCheckScripts[0].text; }
const char* pair_script() { return kCheckScripts[1].text; }

std::string python_in_path(const Environment& environment) {
  for (const char* name : {"python3", "python"}) {
    if (is_in_path(environment, name)) return name;
  }
  return {};
}

}  // namespace muster
