#include "backends/staging/shipment_packing.h"

#include <algorithm>

#include "backends/staging/archive.h"
#include "backends/staging/config_text.h"
#include "backends/staging/copies.h"
#include "backends/staging/ignored_data.h"
#include "backends/staging/packer.h"
#include "backends/staging/shipment.h"
#include "common/command_line.h"
#include "common/crypto.h"
#include "common/doc/codec.h"
#include "common/os/links.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/code_copy.h"

namespace muster {
namespace {

constexpr const char* kOtherWaysToShip =
    "keep data on a volume; if the image has the code, set `snapshot: false`";

fs::path on_this_machine(const std::string& path, const fs::path& base) {
  const auto home = setting("HOME");
  if (home && (path == "~" || path.starts_with("~/"))) return *home + path.substr(1);
  return fs::weakly_canonical(base / path);
}

Strings words_run_by(const JobSpec& spec) {
  std::string text = join(spec.command, " ") + " " + spec.shell;
  std::ranges::replace_if(
      text,
      [](char letter) {
        return std::string_view("\t\n\"';&|()").find(letter) != std::string_view::npos;
      },
      ' ');
  Strings words = split(text, ' ');
  std::erase(words, "");
  return words;
}

// The first file of `folder` that the job runs by a relative path, or as a module.
std::optional<fs::path> script_in(const fs::path& folder, const JobSpec& spec) {
  std::string before;
  for (const std::string& word : words_run_by(spec)) {
    Strings candidates;
    if (before == "-m" || before == "--module") {
      const std::string path = replace_all(word, ".", "/");
      candidates = {path + ".py", path + "/__main__.py"};
    } else if (word.ends_with(".py") || word.ends_with(".sh") ||
               (before.empty() && contains(word, "/"))) {
      candidates = {word};
    }
    for (const std::string& file : candidates) {
      std::error_code unseen;
      if (stays_inside(file) && fs::is_regular_file(folder / file, unseen))
        return fs::path(file).lexically_normal();
    }
    before = word;
  }
  return std::nullopt;
}

bool holds_a_home(const fs::path& folder) {
  return is_within(fs::weakly_canonical(setting("HOME").value_or("/root")), folder);
}

Error too_much_to_ship(const fs::path& folder, std::vector<Packed> files) {
  std::ranges::sort(files, std::greater(), [](const Packed& it) { return it.file.size; });
  Strings named;
  for (const Packed& it : files) {
    if (named.size() < 3 && it.file.size > 0)
      named.push_back(formatted("{} ({})", printable(it.file.path), megabytes(it.file.size)));
  }
  return {ErrorKind::Usage,
          formatted("{} is over the {} that can be shipped to a cluster, once compressed; the "
                    "largest files: {}",
                    folder.string(), megabytes(kLargestShipment), join(named, ", ")),
          "add them to .gitignore"};
}

class ShipmentPacker {
 public:
  ShipmentPacker(const JobSpec& given, const fs::path& base, fs::path home)
      : given_(given), spec_(given), home_(std::move(home)) {
    // The copy is chosen as for a job on this machine.
    spec_.backend = BackendKind();
    spec_.sections = {};
    spec_.working_dir = on_this_machine(given.working_dir, base);
    if (spec_.config_file) spec_.config_file->path = on_this_machine(spec_.config_file->path, base);
    // An absolute `workingDir` is the container's, unless the job asks for a copy.
    if (!given.snapshot && fs::path(given.working_dir).is_relative() &&
        !node_traits(given).has_working_dir)
      script_ = script_in(spec_.working_dir, spec_);
    spec_.snapshot = given.snapshot == true || script_;
  }

  std::string run() {
    if (!runs_a_copy(spec_) && !spec_.config_file) return {};
    check();
    if (runs_a_copy(spec_) && !try_to_add_code()) return {};
    if (spec_.config_file) add_config(*spec_.config_file);
    if (script_ && !spec_.config_file) shipment_.unless_image_has = *script_;
    add_to_archive(archive_, {.path = kShipmentFile}, to_json(shipment_));
    return archive_.finish();
  }

 private:
  void check() const {
    Problems problems = check_copies(spec_);
    if (runs_a_copy(spec_) && !is_folder(spec_.working_dir)) {
      problems.push_back(
          {"spec.workingDir",
           spec_.working_dir + " is not a folder of this machine, so it cannot be shipped",
           "name the folder of your code; if it is the container's, remove `snapshot`"});
    }
    if (!problems.empty()) throw InvalidDocument(std::move(problems));
  }

  // A folder that is built into an image may well be too large, and its job has no need of it.
  bool try_to_add_code() {
    try {
      add_code();
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Usage) throw;
      const fs::path folder = spec_.working_dir;
      if (given_.snapshot || spec_.config_file ||
          (!path_exists(folder / "Dockerfile") && !path_exists(folder / "Containerfile")))
        throw Error(ErrorKind::Usage, error.what(), error.fix() + "; " + kOtherWaysToShip);
      print_error(formatted("muster: nothing is shipped, so the image must have the code: {}\n",
                            error.what()));
      return false;
    }
  }

  [[nodiscard]] std::vector<Packed> choose_files() const {
    if (!script_ || !holds_a_home(spec_.working_dir))
      return pack(spec_, Destination::AnotherMachine, home_ / "jobs" / "new").files;
    print_error(formatted("muster: only {} is shipped, since {} holds your home\n",
                          script_->string(), spec_.working_dir));
    const fs::path source = spec_.working_dir / *script_;
    const auto size = static_cast<std::int64_t>(fs::file_size(source));
    return {{{.path = *script_, .size = size, .executable = true}, source}};
  }

  void add_code() {
    const std::vector<Packed> files = choose_files();
    for (const Packed& packed : files) {
      PackedFile entry = packed.file;
      entry.path = copy_in("") / entry.path;
      const bool is_file = entry.kind == PackedFile::Kind::File;
      // One that has gone meanwhile is left out.
      if (const auto content = is_file ? read_file(packed.source) : entry.key)
        add_to_archive(archive_, entry, *content);
      if (archive_.size() > kLargestShipment) throw too_much_to_ship(spec_.working_dir, files);
    }
  }

  // A node cannot read YAML, so all is done here but for the values that only it knows.
  void add_config(const ConfigFile& config) {
    std::map<std::string, Value> set = config.set;
    for (auto& [key, value] : set) {
      if (contains(write_json(value), "${")) value = shipment_.config_blanks[key] = random_token();
    }
    const std::string original = read_or_empty(config.path);
    const auto place = runs_a_copy(spec_) ? place_in_copy(spec_, config.path) : std::nullopt;
    shipment_.config_place =
        place ? copy_in("") / *place : "config" / fs::path(config.path).filename();
    shipment_.config_is_json = is_json_config(original, config.path);
    add_to_archive(archive_, {.path = kConfigFormFile}, with_settings(original, config.path, set));
  }

  const JobSpec& given_;
  JobSpec spec_;
  fs::path home_;
  std::optional<fs::path> script_;  // if that is why the folder is shipped
  Shipment shipment_;
  GzipWriter archive_;
};

}  // namespace

std::string pack_shipment(const JobSpec& spec, const fs::path& base, const fs::path& home) {
  return ShipmentPacker(spec, base, home).run();
}

}  // namespace muster
