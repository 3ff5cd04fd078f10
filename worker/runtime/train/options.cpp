#include "options.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "usage.h"

namespace muster::runtime {
namespace {

constexpr int kMaxInt = std::numeric_limits<int>::max();

[[noreturn]] void refuse(std::string_view name, std::string_view wanted, std::string_view text) {
  throw UsageError(std::string(name) + " must be " + std::string(wanted) + ", not '" +
                   std::string(text) + "'");
}

double parse_positive(std::string_view name, std::string_view text) {
  double value = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc() || end != last || !std::isfinite(value) || value <= 0) {
    refuse(name, "a number above 0", text);
  }
  return value;
}

OptimizerKind parse_optimizer(std::string_view name, std::string_view text) {
  if (text == "adamw") return OptimizerKind::AdamW;
  if (text == "sgd") return OptimizerKind::Sgd;
  refuse(name, "adamw or sgd", text);
}

struct Flag {
  std::string_view name;
  void (*apply)(Options& options, std::string_view name, std::string_view text);
};

constexpr Flag kFlags[] = {
    {"--model",
     [](Options&, auto name, auto text) {
       if (text != "mlp") refuse(name, "mlp", text);
     }},
    {"--data", [](Options& options, auto, auto text) { options.data = text; }},
    {"--epochs", [](Options& options, auto name,
                    auto text) { options.epochs = parse_integer(name, text, 1, kMaxInt); }},
    {"--batch-size", [](Options& options, auto name,
                        auto text) { options.batch_size = parse_integer(name, text, 1, kMaxInt); }},
    {"--optimizer", [](Options& options, auto name,
                       auto text) { options.optimizer = parse_optimizer(name, text); }},
    {"--lr", [](Options& options, auto name,
                auto text) { options.learning_rate = parse_positive(name, text); }},
    {"--seed",
     [](Options& options, auto name, auto text) {
       options.seed =
           parse_integer<std::uint64_t>(name, text, 0, std::numeric_limits<std::uint64_t>::max());
     }},
};

const Flag& find_flag(std::string_view name) {
  const auto* flag = std::ranges::find(kFlags, name, &Flag::name);
  if (flag == std::end(kFlags)) throw UsageError("unknown option '" + std::string(name) + "'");
  return *flag;
}

}  // namespace

Options parse_options(std::span<const std::string_view> arguments) {
  Options options;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string_view argument = *next++;
    if (argument == "--help" || argument == "-h") {
      options.help = true;
      return options;
    }
    const auto equals = argument.find('=');
    const Flag& flag = find_flag(argument.substr(0, equals));
    if (equals != std::string_view::npos) {
      flag.apply(options, flag.name, argument.substr(equals + 1));
    } else if (next != arguments.end()) {
      flag.apply(options, flag.name, *next++);
    } else {
      throw UsageError(std::string(flag.name) + " needs a value");
    }
  }
  if (options.data.empty()) throw UsageError("--data is required");
  return options;
}

std::string_view help_text() {
  return R"(usage: muster-train --data DIR [OPTIONS]

Trains an image classifier on the CPU, as one rank of a data-parallel job.

  --data DIR        folder with the four IDX files under MNIST's names, gzipped or not
  --model NAME      mlp (784-512-512-10)    default: mlp
  --epochs N                                default: 2
  --batch-size N    samples per rank        default: 64
  --optimizer NAME  adamw or sgd            default: adamw
  --lr RATE         learning rate           default: 0.001
  --seed N          weights and shuffling   default: 0

RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT place it in a job; without them it runs alone.
)";
}

}  // namespace muster::runtime
