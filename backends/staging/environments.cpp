#include "backends/staging/environments.h"

#include "common/doc/json.h"
#include "common/text/text.h"

namespace muster {
namespace {

constexpr std::size_t kLongestFirstLine = 230;

// `activate` and the first lines of its programs name the venv's own folder.
void copy_program(const fs::path& original, const fs::path& folder, const fs::path& name) {
  const fs::path source = original / name, path = folder / name;
  if (fs::is_symlink(source)) return fs::copy_symlink(source, path);
  if (!fs::is_regular_file(source)) return;
  std::string text = read_file(source).value_or("");
  const std::string own = folder.string();
  const bool fits =
      shell_quote(own) == own && !contains(own, ":") && own.size() < kLongestFirstLine;
  if (fits && text.find('\0') == std::string::npos)
    text = replace_all(text, original.string(), own);
  replace_file(path, text);
  fs::permissions(path, fs::status(source).permissions());
}

void lead_to_packages(const fs::path& original, const fs::path& folder, const fs::path& lib) {
  if (fs::is_symlink(original / lib)) return fs::create_symlink("lib", folder / lib);
  for (const auto& python : list_directory(original / lib)) {
    const fs::path packages = lib / python / "site-packages";
    if (!is_folder(original / packages)) continue;
    make_directories(folder / packages);
    // Or Python would keep what it compiles beside the original's files.
    replace_file(
        folder / packages / "muster-snapshot.pth",
        formatted("import site, sys; sys.dont_write_bytecode = True; site.addsitedir({})\n",
                  write_json((original / packages).string())));
  }
}

}  // namespace

bool is_venv(const fs::path& folder) { return path_exists(folder / "pyvenv.cfg"); }

bool is_conda_environment(const fs::path& folder) { return path_exists(folder / "conda-meta"); }

void imitate_venv(const fs::path& original, const fs::path& folder) {
  replace_file(folder / "pyvenv.cfg", read_file(original / "pyvenv.cfg").value_or(""));
  make_directories(folder / "bin");
  for (const auto& name : list_directory(original / "bin"))
    copy_program(original, folder, fs::path("bin") / name);
  for (const char* lib : {"lib", "lib64"}) lead_to_packages(original, folder, lib);
}

}  // namespace muster
