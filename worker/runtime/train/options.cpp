#include "train/options.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/usage.h"

namespace muster::runtime {
namespace {

constexpr int kMaxInt = std::numeric_limits<int>::max();

// An option's value, to be read as one thing or another.
struct Given {
  std::string_view name;
  std::string_view text;

  [[noreturn]] void refuse(const std::string& wanted) const {
    throw UsageError(std::string(name) + " must be " + wanted + ", not '" + std::string(text) +
                     "'");
  }

  [[nodiscard]] int count(int least) const { return parse_integer(name, text, least, kMaxInt); }

  [[nodiscard]] double number(const char* range, bool (*holds)(double)) const {
    double value = 0;
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, value);
    if (error != std::errc() || end != last || !std::isfinite(value) || !holds(value)) {
      refuse(std::string("a number ") + range);
    }
    return value;
  }

  [[nodiscard]] double positive() const {
    return number("above 0", [](double value) { return value > 0; });
  }

  // The names are in the order of the enum.
  template <class Enum>
  void choose(Enum& into, const std::string& first, const std::string& second) const {
    if (text != first && text != second) refuse(first + " or " + second);
    into = static_cast<Enum>(text == first ? 0 : 1);
  }
};

struct Flag {
  std::string_view name;
  void (*apply)(Options& options, Given given);
};

constexpr Flag kFlags[] = {
    {"--model",
     [](Options& o, Given given) {
       o.model = given.text;
       if (!o.has_builtin_model() && o.model.find_first_of("./") == std::string::npos) {
         given.refuse("mlp, cnn or a path such as model.pt");
       }
     }},
    {"--data", [](Options& o, Given given) { o.data = given.text; }},
    {"--loss", [](Options& o, Given given) { given.choose(o.loss, "cross-entropy", "mse"); }},
    {"--epochs", [](Options& o, Given given) { o.epochs = given.count(1); }},
    {"--max-steps", [](Options& o, Given given) { o.max_steps = given.count(1); }},
    {"--batch-size", [](Options& o, Given given) { o.batch_size = given.count(1); }},
    {"--accumulate", [](Options& o, Given given) { o.accumulate = given.count(1); }},
    {"--precision", [](Options& o, Given given) { given.choose(o.precision, "fp32", "bf16"); }},
    {"--optimizer", [](Options& o, Given given) { given.choose(o.optimizer, "adamw", "sgd"); }},
    {"--lr", [](Options& o, Given given) { o.learning_rate = given.positive(); }},
    {"--momentum",
     [](Options& o, Given given) {
       o.momentum = given.number("from 0 to below 1", [](double x) { return x >= 0 && x < 1; });
     }},
    {"--weight-decay",
     [](Options& o, Given given) {
       o.weight_decay = given.number("of 0 or more", [](double x) { return x >= 0; });
     }},
    {"--schedule", [](Options& o, Given given) { given.choose(o.schedule, "constant", "cosine"); }},
    {"--warmup-steps", [](Options& o, Given given) { o.warmup_steps = given.count(0); }},
    {"--clip-norm", [](Options& o, Given given) { o.clip_norm = given.positive(); }},
    {"--checkpoint-dir", [](Options& o, Given given) { o.checkpoint_dir = given.text; }},
    {"--checkpoint-every", [](Options& o, Given given) { o.checkpoint_every = given.count(0); }},
    {"--checkpoint-keep", [](Options& o, Given given) { o.checkpoint_keep = given.count(1); }},
    {"--seed",
     [](Options& o, Given given) {
       o.seed = parse_integer<std::uint64_t>(given.name, given.text, 0,
                                             std::numeric_limits<std::uint64_t>::max());
     }},
};

const Flag& find_flag(std::string_view name) {
  const auto* flag = std::ranges::find(kFlags, name, &Flag::name);
  if (flag == std::end(kFlags)) throw UsageError("unknown option '" + std::string(name) + "'");
  return *flag;
}

void check_together(const Options& options) {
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
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string_view argument = *next++;
    if (argument == "--help" || argument == "-h") {
      options.help = true;
      return options;
    }
    const auto equals = argument.find('=');
    const Flag& flag = find_flag(argument.substr(0, equals));
    if (equals != std::string_view::npos) {
      flag.apply(options, {flag.name, argument.substr(equals + 1)});
    } else if (next != arguments.end()) {
      flag.apply(options, {flag.name, *next++});
    } else {
      throw UsageError(std::string(flag.name) + " needs a value");
    }
  }
  check_together(options);
  return options;
}

std::string_view help_text() {
  return R"(usage: muster-train --data PATH [OPTIONS]

Trains a model, as one rank of a data-parallel job.

  --data PATH           a folder with MNIST's four IDX files, or a safetensors file
  --model NAME          mlp, cnn or a TorchScript file     default: mlp
  --loss NAME           cross-entropy or mse               default: cross-entropy
  --epochs N                                               default: 2
  --max-steps N         end after this many steps
  --batch-size N        samples per rank and forward pass  default: 64
  --accumulate N        batches per step                   default: 1
  --precision NAME      fp32 or bf16                       default: fp32
  --optimizer NAME      adamw or sgd                       default: adamw
  --lr RATE             learning rate                      default: 0.001
  --momentum M          for sgd                            default: 0
  --weight-decay D                                         default: 0.01 for adamw, 0 for sgd
  --schedule NAME       constant or cosine                 default: constant
  --warmup-steps N                                         default: 0
  --clip-norm NORM      limit the gradients' joint norm
  --checkpoint-dir DIR  save and resume here; '' for none  default: MUSTER_CHECKPOINT_DIR
  --checkpoint-every N  0 for only a stop and the end      default: 1000
  --checkpoint-keep N                                      default: 3
  --seed N              weights, shuffling and dropout     default: 0

RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT place it in a job; without them it runs alone.
)";
}

}  // namespace muster::runtime
