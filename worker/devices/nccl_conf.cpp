#include "worker/devices/nccl_conf.h"

#include <fstream>

namespace muster {
namespace {

// As in NCCL, a name is all that comes before the first "=", spaces included.
void add_variables(const fs::path& path, Strings& names) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const auto equals = line.find('=');
    if (equals != std::string::npos && !line.starts_with('#'))
      names.push_back(line.substr(0, equals));
  }
}

}  // namespace

Strings variables_in_nccl_conf(const Environment& environment, const fs::path& working_dir,
                               const fs::path& site_file) {
  Strings names;
  if (const auto own = lookup(environment, "NCCL_CONF_FILE"); own && !own->empty()) {
    add_variables(working_dir / *own, names);
  } else if (const auto home = lookup(environment, "HOME")) {
    add_variables(*home + "/.nccl.conf", names);
  }
  add_variables(site_file, names);
  return names;
}

}  // namespace muster
