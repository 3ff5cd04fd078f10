#include "cli/commands/commands.h"
#include "cli/kubeflow/pytorchjob.h"
#include "common/doc/yaml.h"
#include "common/sequences.h"
#include "jobspec/load/job_file.h"
#include "jobspec/plan/launchers.h"
#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

// A manifest knows nothing of muster's references.
void keep_as_written(Value& value) {
  value.text = escape_references(value.text);
  for (auto& item : value.items) keep_as_written(item);
  for (auto& member : value.members) keep_as_written(member.value);
}

class ImportCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"FILE", &file_, "A Kubeflow PyTorchJob, or - for standard input"},
            {"--command", &command_, "What the image's entrypoint runs, as in 'python train.py'",
             "CMD"}};
  }

  int run() override {
    const std::string source = file_ == "-" ? "<stdin>" : file_;
    Strings notes;
    const Value manifest = find_pytorchjob(read_document(file_), source, notes);
    Imported imported = import_pytorchjob(manifest, entrypoint());
    for (Member& field : imported.job["spec"].members) {
      if (contains(Strings{"command", "shell", "env"}, field.key)) keep_as_written(field.value);
    }
    append(notes, imported.notes);
    const std::string job = write_yaml(imported.job);
    check(job, manifest);

    std::string heading, report;
    for (const std::string& note : notes) {
      const std::string line = printable(note);
      // Some readers of YAML take these for line breaks, which would end a comment.
      heading += "#   " + replace_all(replace_all(line, "\u2028", " "), "\u2029", " ") + "\n";
      report += "  " + line + "\n";
    }
    print((notes.empty() ? "" : "# Not carried over as it was:\n" + heading) + job);
    if (!notes.empty()) print_error("muster: not carried over as it was:\n" + report);
    return 0;
  }

 private:
  [[nodiscard]] Strings entrypoint() const {
    if (!command_) return {};
    const std::vector<Strings> commands = commands_in(*command_);
    if (commands.empty())
      throw Error(ErrorKind::Usage, "--command is empty",
                  "write it as --command 'python train.py'");
    const bool is_plain = commands.size() == 1 && !contains(commands[0][0], "=") &&
                          command_->find_first_of("$<>*`") == std::string::npos;
    if (is_plain) return commands[0];
    const std::string script = replace_all(trim(*command_), "$$", "$$$$") + " \"$@\"";
    if (const Strings last = commands_in(script).back(); last.size() < 2 || last.back() != "$@") {
      throw Error(ErrorKind::Usage,
                  "--command does not end in a command that could take the manifest's `args`",
                  "end it with the program, and close its quotes");
    }
    return {"sh", "-c", script, "sh"};
  }

  // A fault is reported at the manifest, since the user has no other file yet.
  static void check(const std::string& job, const Value& manifest) {
    try {
      load_job_text(job, "", {});
    } catch (const InvalidDocument& invalid) {
      Problems problems = invalid.problems();
      for (Problem& problem : problems) {
        problem.what = formatted("as a TrainingJob's {}: {}", problem.field, problem.what);
        problem.field.clear();
        problem.at = position_of(manifest, "spec");
      }
      throw InvalidDocument(problems);
    }
  }

  std::string file_;
  std::optional<std::string> command_;
};

}  // namespace

std::unique_ptr<Command> import_command() { return std::make_unique<ImportCommand>(); }

}  // namespace muster
