#include <fcntl.h>

#include "cli/commands/commands.h"
#include "cli/embedded.h"
#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "jobspec/load/job_file.h"
#include "jobspec/plan/launchers.h"
#include "jobspec/plan/substitution.h"
#include "jobspec/schema/file_schema.h"

namespace muster {
namespace {

// With the user's umask, as any file of a project has.
void write_project_file(const fs::path& path, std::string_view text) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file && errno == EEXIST) {
    throw Error(ErrorKind::Conflict, path.string() + " exists already",
                "name another file, as in `muster init other.yaml`");
  }
  if (!file && errno == ENOENT) {
    throw Error(ErrorKind::Usage, formatted("there is no folder {}", path.parent_path().string()),
                "create it first");
  }
  if (!file || !write_all(file.get(), text)) throw system_error("write " + path.string());
}

// Where `schema` is already, or else a name beside `job_file` that nothing has.
fs::path place_for_schema(const fs::path& job_file, const std::string& schema) {
  for (int number = 1;; ++number) {
    fs::path path = job_file.parent_path() / formatted("trainingjob{}.schema.json",
                                                       number > 1 ? formatted("-{}", number) : "");
    if (path == job_file) continue;
    std::error_code ignored;
    if (job_file == "-" || !fs::exists(fs::symlink_status(path, ignored)) ||
        (fs::is_regular_file(path, ignored) && read_file(path) == schema))
      return path;
  }
}

class InitCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"FILE", &file_, "The file to write (default: job.yaml), or - to print it"},
            {"--", &command_, "What the job runs (default: python train.py)", "COMMAND..."}};
  }

  int run() override {
    const fs::path path = file_.value_or("job.yaml");
    if (path.extension() == ".py" || path.extension() == ".sh") {
      throw Error(
          ErrorKind::Usage, path.string() + " is a script, and FILE is the job file to write",
          formatted("use `muster init -- {} {}`", path.extension() == ".py" ? "python" : "bash",
                    shell_quote(path.string())));
    }
    const fs::path folder = fs::absolute(path).lexically_normal().parent_path();
    if (command_.empty()) command_ = {"python", "train.py"};
    // A launcher's own flags say how many it starts.
    const auto launcher = find_launcher(command_);
    const auto ranks = launcher && launcher->processes() ? launcher->ranks_per_node(1) : 2;
    Strings words;
    for (const auto& word : command_)
      words.emplace_back(trim(write_yaml(escape_references(word, sample_substitutions({})))));
    const std::string schema_text = write_json(job_schema(), Layout::Indented);
    const fs::path schema = place_for_schema(path, schema_text);
    const std::string text = substitute(
        embedded_file("starter.yaml.in"),
        {{"schema", schema.filename()},
         {"name", std::string(trim(write_yaml(job_name_from(folder.filename().string()))))},
         {"command", "[" + join(words, ", ") + "]"},
         {"ranks", ranks ? formatted("ranksPerNode: {}", *ranks) : "# ranksPerNode: 2"}});
    if (path == "-") {
      print(text);
      return 0;
    }
    write_project_file(path, text);
    if (!path_exists(schema)) write_project_file(schema, schema_text);
    print(formatted("Wrote {}, and {} for editors. Next: muster run {}\n", path.string(),
                    schema.string(), shell_quote(path.string())));
    return 0;
  }

 private:
  std::optional<std::string> file_;
  Strings command_;
};

}  // namespace

std::unique_ptr<Command> init_command() { return std::make_unique<InitCommand>(); }

}  // namespace muster
