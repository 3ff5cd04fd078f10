#include "jobspec/validate/spec_checks.h"

namespace muster {
namespace {

class RuntimeValidator : SpecChecks {
 public:
  using SpecChecks::SpecChecks;

  Problems run() {
    check_runtime(*spec_.runtime);
    return std::move(problems_);
  }

 private:
  void check_choice(const std::string& field, const std::string& text, const Strings& choices) {
    try {
      if (check_text(field, text)) read_choice(substitute(text, samples_), choices);
    } catch (const Error& error) {
      refuse(field, error.what(), error.fix());
    }
  }

  void check_count(const std::string& field, const NumberText& count, std::int64_t least) {
    if (!check_text(field, count.text)) return;
    const std::string text = substitute(count.text, samples_);
    const std::int64_t number = parse_integer(text).value_or(-1);
    if (number < least || number > INT32_MAX) {
      refuse(field, "expected a whole number, found " + Value(text).describe(),
             formatted("write one from {} to {}, in digits", least, INT32_MAX));
    }
  }

  struct Range {
    const char* name;
    const char* examples;
    bool (*holds)(double);
  };

  void check_number(const std::string& field, const std::optional<NumberText>& number,
                    const Range& range) {
    if (!number || !check_text(field, number->text)) return;
    const std::string text = substitute(number->text, samples_);
    if (const auto value = parse_number(text); value && range.holds(*value)) return;
    refuse(field, formatted("expected a number {}, found {}", range.name, Value(text).describe()),
           formatted("write one such as {}", range.examples));
  }

  void check_model(const std::string& text) {
    if (!check_text("runtime.model", text)) return;
    const std::string model = substitute(text, samples_);
    if (model == "mlp" || model == "cnn" || is_model_file(model)) return;
    refuse("runtime.model", "expected mlp, cnn or a path, found " + Value(model).describe(),
           "write a TorchScript file's path with a dot or a slash in it, such as model.pt");
  }

  void check_optimizer(const OptimizerSpec& optimizer) {
    const std::string in = "runtime.optimizer.";
    const auto is_positive = [](double value) { return value > 0; };
    check_choice(in + "name", optimizer.name, {"adamw", "sgd"});
    check_number(in + "lr", optimizer.lr, {"above 0", "0.001 or 1e-4", is_positive});
    check_number(
        in + "momentum", optimizer.momentum,
        {"from 0 to below 1", "0.9", [](double value) { return value >= 0 && value < 1; }});
    check_number(in + "weightDecay", optimizer.weight_decay,
                 {"of 0 or more", "0.01", [](double value) { return value >= 0; }});
    check_choice(in + "schedule", optimizer.schedule, {"constant", "cosine"});
    check_count(in + "warmupSteps", optimizer.warmup_steps, 0);
    check_number(in + "clipNorm", optimizer.clip_norm, {"above 0", "1.0", is_positive});
    if (optimizer.momentum && substitute(optimizer.name, samples_) == "adamw") {
      refuse(in + "momentum", "`adamw` takes no momentum", "remove it, or set `name: sgd`");
    }
  }

  void check_runtime(const RuntimeSpec& runtime) {
    if (spec_.launch == LaunchMode::Node) {
      refuse("launch", "the built-in runtime does not start its own ranks", "remove `launch`");
    }
    check_model(runtime.model);
    check_text("runtime.data", runtime.data);
    if (runtime.data.empty()) {
      refuse("runtime.data", "the path is empty", "name the data's folder or file");
    }
    check_choice("runtime.loss", runtime.loss, {"cross-entropy", "mse"});
    check_count("runtime.epochs", runtime.epochs, 1);
    if (runtime.max_steps) check_count("runtime.maxSteps", *runtime.max_steps, 1);
    check_count("runtime.batchSize", runtime.batch_size, 1);
    check_count("runtime.accumulate", runtime.accumulate, 1);
    check_choice("runtime.precision", runtime.precision, {"fp32", "bf16"});
    check_optimizer(runtime.optimizer);
    check_count("runtime.checkpoint.everySteps", runtime.checkpoint.every_steps, 0);
    check_count("runtime.checkpoint.keep", runtime.checkpoint.keep, 1);
    check_count("runtime.seed", runtime.seed, 0);
  }
};

}  // namespace

Problems validate_runtime(const JobSpec& spec) { return RuntimeValidator(spec).run(); }

}  // namespace muster
