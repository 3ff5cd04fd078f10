#include "backends/staging/shipment.h"

#include "backends/staging/archive.h"
#include "backends/staging/config_values.h"
#include "common/doc/codec.h"
#include "jobspec/plan/code_copy.h"
#include "store/job_directory.h"

namespace muster {
namespace {

void fill_in_config(const Shipment& shipment, const fs::path& dir, const std::string& id,
                    const JobSpec& spec) {
  const auto settings =
      settings_of(spec, job_substitutions(spec, id, JobDirectory(dir).checkpoint_dir(spec)));
  std::string text = read_or_empty(dir / kConfigFormFile);
  for (const auto& [key, value] : settings) {
    if (const auto blank = lookup(shipment.config_blanks, key)) {
      text = replace_all(text, written_value(*blank, shipment.config_is_json),
                         written_value(value, shipment.config_is_json));
    }
  }
  write_config_copy(dir / shipment.config_place, dir, text);
}

}  // namespace

MUSTER_RECORD(Shipment, unless_image_has, config_place, config_is_json, config_blanks);

std::string set_out_shipment(std::string_view archive, const fs::path& dir, const std::string& id,
                             JobSpec& spec) {
  unpack_archive(archive, dir);
  const auto shipment = from_json<Shipment>(read_or_empty(dir / kShipmentFile));
  if (spec.config_file && !shipment.config_place.empty()) {
    spec.config_file->path = dir / shipment.config_place;
    fill_in_config(shipment, dir, id, spec);
  }
  if (!is_folder(copy_in(dir))) return {};
  const fs::path own = fs::absolute(fs::path(spec.working_dir) / shipment.unless_image_has);
  if (!shipment.unless_image_has.empty() && path_exists(own)) {
    return formatted(
        "The container has its own {}, so that runs. To run yours, set `snapshot: "
        "true`.",
        own.lexically_normal().string());
  }
  fs::current_path(copy_in(dir));
  spec.working_dir = copy_in(dir);
  return {};
}

}  // namespace muster
