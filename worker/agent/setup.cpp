#include "worker/agent/setup.h"

#include <unistd.h>

#include "common/error.h"
#include "jobspec/plan/secrets.h"
#include "jobspec/plan/shell_script.h"

namespace muster {
namespace {

// Inherited by all that `setup` starts, and kept from the ranks.
constexpr const char* kMark = "MUSTER_STARTED_BY_SETUP";

// Debian's /etc/profile replaces PATH, and with it the user's active virtual environment.
constexpr std::string_view kRestorePath = R"sh(
case ":$PATH:" in *":$muster_path:"*) ;; *) PATH=$muster_path:$PATH ;; esac
)sh";

// `conda init` and some sites' modules set up their shell functions in .bashrc, for interactive
// shells only.
constexpr std::string_view kBashFunctions = R"sh(
if ! declare -F conda >/dev/null; then
  conda() {
    local program
    for program in "${CONDA_EXE-}" "$(type -P conda)" \
        {~,/opt}/{miniforge3,miniconda3,anaconda3,mambaforge,conda}/bin/conda; do
      [ -x "$program" ] || continue
      unset -f conda
      eval "$(CONDA_AUTO_ACTIVATE_BASE=false "$program" shell.bash hook)"
      conda "$@"
      return
    done
    echo "conda was not found; add its bin folder to PATH, or set CONDA_EXE" >&2
    return 127
  }
fi
if ! declare -F module >/dev/null && [ -r "${MODULESHOME-}/init/bash" ]; then
  . "$MODULESHOME/init/bash"
fi
)sh";

std::string setup_program(const std::string& script, const Environment& inherited,
                          const Environment& variables, bool bash, int environment_fd) {
  std::string program = "unset MUSTER_SETUP\n";
  if (const auto path = lookup(inherited, "PATH")) {
    program += formatted("muster_path={}{}", shell_quote(*path), kRestorePath);
  }
  // After the login profile, which may have set the same names.
  for (const auto& [name, value] : variables) {
    program += formatted("export {}={}\n", name, shell_quote(value));
  }
  const std::string dump =
      shell_join({own_program_path(), "print-environment", "--to", std::to_string(environment_fd)});
  program += formatted("trap {} EXIT\n", shell_quote(dump));
  if (bash) program += kBashFunctions;
  return program + stopping_at_first_failure(scan_shell(script), bash) + "\n";
}

}  // namespace

std::string choose_shell(const Environment& environment) {
  for (const auto& folder : split(lookup(environment, "PATH").value_or("/usr/bin:/bin"), ':')) {
    if (access((folder + "/bash").c_str(), X_OK) == 0) return "bash";
  }
  return "sh";
}

bool was_started_by_setup(pid_t pid) {
  const std::string text = read_or_empty(formatted("/proc/{}/environ", pid));
  return lookup(parse_environment(split(text, '\0')), kMark) == std::to_string(getpid());
}

Setup::Setup(const JobSpec& spec, Environment inherited, Environment variables,
             const OutputPlace& log)
    : variables_(std::move(variables)),
      redactor_(redactor_for(spec, inherited)),
      output_(log, redactor_) {
  Pipe dump = make_pipe();
  const Fd output = output_.take_write_end();
  const std::string shell = choose_shell(inherited);
  inherited[kMark] = std::to_string(getpid());
  // In a variable, because other users can read a command line.
  inherited["MUSTER_SETUP"] =
      setup_program(spec.setup, inherited, variables_, shell == "bash", dump.write.get());
  pid_ = spawn({.command = {shell, "-l", "-c", R"(eval "$MUSTER_SETUP")"},
                .environment = std::move(inherited),
                .directory = spec.working_dir,
                .output = output.get(),
                .errors = output.get(),
                .inherit = {dump.write.get()}});
  environment_pipe_ = std::move(dump.read);
}

void Setup::watch(Poller& poller) {
  output_.watch(poller);
  poller.watch(environment_pipe_.get(), [this] { read_environment(); });
}

void Setup::read_environment() {
  ReadResult result = ReadResult::Data;
  while (environment_pipe_ && result == ReadResult::Data) {
    result = read_some(environment_pipe_.get(), environment_text_);
    if (result == ReadResult::Closed) environment_pipe_.close();
  }
}

std::optional<Verdict> Setup::finish(ExitStatus exit, const std::string& host, NodeFacts& facts) {
  output_.finish();
  read_environment();
  if (!exit.ok() || environment_text_.empty()) {
    Verdict verdict{.reason = Reason::LaunchFailed,
                    .message = formatted("`setup` {} on {}.", exit.describe(), host),
                    .hint = "It stops at its first failing line. Try it in `bash -l` there."};
    if (exit.ok()) {
      verdict.message = formatted("`setup` ended on {} without leaving its environment.", host);
      verdict.hint = "Remove any `exec`, or `trap ... EXIT`, from it and from what it sources.";
    }
    if (Strings lines = output_.last_lines(); !lines.empty()) {
      verdict.evidence.push_back({"Last output of setup", {}, std::move(lines)});
    }
    return verdict;
  }
  facts.inherited = parse_environment(split(environment_text_, '\0'));
  facts.inherited.erase("_");
  facts.inherited.erase(kMark);
  for (const auto& [name, value] : variables_) {
    if (lookup(facts.inherited, name) != value) facts.set_by_setup.push_back(name);
  }
  return std::nullopt;
}

}  // namespace muster
