#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/text/text.h"

namespace muster {

// Commands are declared as plain data, so that CLI11 is compiled in one file only.
struct Option {
  // "-n,--ranks" is an option, "JOB" a positional argument, and "--" all the words after "--".
  std::string names;
  // A bool is a flag. A plain string is required.
  std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<int>*, Strings*>
      into;
  std::string help;  // if it is empty, the option is not listed
  std::string value_name = {};
  // For "--": may change the arguments before they are parsed, given all of the command's options.
  std::function<void(Strings&, const std::vector<Option>&)> prepare = {};
};

class Command {
 public:
  virtual ~Command() = default;
  virtual std::vector<Option> options() = 0;
  // Returns the exit code.
  virtual int run() = 0;
};

struct Subcommand {
  std::string name;
  std::string help;  // as an option's
  Command& command;
};

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
int exit_code_for(const std::exception& error);

// Parses, runs the chosen subcommand, and turns an exception into a message and an exit code.
int run_program(const std::string& name, const std::string& help,
                const std::vector<Subcommand>& subcommands, int argc, char** argv);

std::string version();

void print(std::string_view text);
void print_error(std::string_view text);

}  // namespace muster
