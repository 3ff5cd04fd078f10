#include "train/options.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/usage.h"

namespace muster::runtime {
namespace {

constexpr int kMaxInt = std::numeric_limits<int>::max();

// Reads an option's value. CLI11's own conversions take 010 for 8, and NaN for a number in range.
using Read = std::function<void(const std::string& name, const std::string& text)>;

[[noreturn]] void refuse(const std::string& name, const std::string& wanted,
                         const std::string& text) {
  throw UsageError(name + " must be " + wanted + ", not '" + text + "'");
}

Read any_text(auto& into) {
  return [&into](const std::string& /*name*/, const std::string& text) { into = text; };
}

template <class Integer>
Read count(auto& into, Integer least) {
  return [&into, least](const std::string& name, const std::string& text) {
    into = parse_integer(name, text, least, std::numeric_limits<Integer>::max());
  };
}

Read number(auto& into, const std::string& range, bool (*holds)(double)) {
  return [&into, range, holds](const std::string& name, const std::string& text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || *end != '\0' || !std::isfinite(value) || !holds(value))
      refuse(name, "a number " + range, text);
    into = value;
  };
}

// The names are in the order of the enum.
template <class Enum>
Read choice(Enum& into, const std::string& first, const std::string& second) {
  return [&into, first, second](const std::string& name, const std::string& text) {
    if (text != first && text != second) refuse(name, first + " or " + second, text);
    into = static_cast<Enum>(text == first ? 0 : 1);
  };
}

void declare(CLI::App& app, Options& o) {
  const auto add = [&](const std::string& name, const char* value, const char* help, Read read) {
    const auto take = [name, read = std::move(read)](const std::string& text) { read(name, text); };
    app.add_option_function<std::string>(name, take, help)->type_name(value)->take_last();
  };
  const auto is_positive = [](double x) { return x > 0; };
  add("--data", "PATH", "a folder with MNIST's four IDX files, or a safetensors file",
      any_text(o.data));
  add("--model", "NAME", "mlp (default), cnn or a TorchScript file", any_text(o.model));
  add("--loss", "NAME", "cross-entropy (default) or mse", choice(o.loss, "cross-entropy", "mse"));
  add("--epochs", "N", "default: 2", count(o.epochs, 1));
  add("--max-steps", "N", "end after this many steps", count(o.max_steps, 1));
  add("--batch-size", "N", "samples per rank and pass; default: 64", count(o.batch_size, 1));
  add("--accumulate", "N", "batches per step; default: 1", count(o.accumulate, 1));
  add("--precision", "NAME", "fp32 (default) or bf16", choice(o.precision, "fp32", "bf16"));
  add("--optimizer", "NAME", "adamw (default) or sgd", choice(o.optimizer, "adamw", "sgd"));
  add("--lr", "RATE", "default: 0.001", number(o.learning_rate, "above 0", is_positive));
  add("--momentum", "M", "for sgd; default: 0",
      number(o.momentum, "from 0 to below 1", [](double x) { return x >= 0 && x < 1; }));
  add("--weight-decay", "D", "default: 0.01 for adamw, 0 for sgd",
      number(o.weight_decay, "of 0 or more", [](double x) { return x >= 0; }));
  add("--schedule", "NAME", "constant (default) or cosine",
      choice(o.schedule, "constant", "cosine"));
  add("--warmup-steps", "N", "default: 0", count(o.warmup_steps, 0));
  add("--clip-norm", "NORM", "limit the gradients' joint norm",
      number(o.clip_norm, "above 0", is_positive));
  add("--checkpoint-dir", "DIR",
      "save and resume here; '' for none; default: MUSTER_CHECKPOINT_DIR",
      any_text(o.checkpoint_dir));
  add("--checkpoint-every", "N", "0 for only a stop and the end; default: 1000",
      count(o.checkpoint_every, 0));
  add("--checkpoint-keep", "N", "default: 3", count(o.checkpoint_keep, 1));
  add("--full-world-size", "N", "keep the joined batch of so many ranks; default: those it has",
      count(o.full_world_size, 1));
  add("--seed", "N", "weights, shuffling and dropout; default: 0", count(o.seed, std::uint64_t{0}));
}

void check(const Options& options) {
  if (!options.has_builtin_model() && options.model.find_first_of("./") == std::string::npos)
    refuse("--model", "mlp, cnn or a path such as model.pt", options.model);
  if (options.data.empty()) throw UsageError("--data is required");
  if (options.momentum != 0 && options.optimizer != OptimizerKind::Sgd) {
    throw UsageError("--momentum needs --optimizer sgd");
  }
  if (options.accumulate > kMaxInt / options.batch_size) {
    throw UsageError("--batch-size times --accumulate must be at most " + std::to_string(kMaxInt));
  }
}

}  // namespace

Options parse_options(std::span<const std::string_view> arguments) {
  Options options;
  CLI::App app;
  app.allow_extras();
  declare(app, options);
  std::vector<std::string> last_first;
  for (const std::string_view argument : arguments) {
    last_first.emplace(last_first.begin(), argument);
    // CLI11 would take the next argument for the value of `--name=`.
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1)
      last_first.emplace(last_first.begin());
  }
  try {
    app.parse(last_first);
  } catch (const CLI::CallForHelp&) {
    options.help =
        "usage: muster-train --data PATH [OPTIONS]\n\n"
        "Trains a model, as one rank of a data-parallel job.\n" +
        CLI::Formatter().make_groups(&app, CLI::AppFormatMode::Normal) +
        "\nRANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT place it in a job; without "
        "them it runs alone.\n";
    return options;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (const auto unknown = app.remaining(); !unknown.empty())
    throw UsageError("unknown option '" + unknown.front() + "'");
  check(options);
  return options;
}

}  // namespace muster::runtime
