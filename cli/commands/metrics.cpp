#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/output/csv.h"
#include "cli/output/item_writer.h"
#include "cli/service_choice.h"
#include "common/doc/sparse_json.h"

namespace muster {
namespace {

std::string as_line(const MetricReport& report) {
  Strings parts{format_timestamp(report.time)};
  if (report.step) parts.push_back(formatted("step {}", *report.step));
  for (const auto& [name, value] : report.metrics)
    parts.push_back(formatted("{}={}", printable(name), value));
  for (const auto& name : report.not_finite) parts.push_back(printable(name) + "=nan");
  return join(parts, "  ") + "\n";
}

// A row for each value, since the names differ from one report to the next.
std::string as_csv(const MetricReport& report) {
  std::string text;
  const auto add = [&](const std::string& name, const Value& value) {
    text += csv_record(
        {format_timestamp(report.time), report.attempt, encode(report.step), name, value});
  };
  for (const auto& [name, value] : report.metrics) add(name, value);
  for (const auto& name : report.not_finite) add(name, {});
  return text;
}

class MetricsCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options({job_reference_option(job_), output_.option_with_csv()});
  }

  int run() override {
    const bool csv = output_.wants_csv(), as_document = !csv && output_.wants_document();
    const auto service = service_.connect();
    if (const auto sweep = sweep_meant(*service, job_)) {
      throw Error(ErrorKind::Usage, sweep->id() + " is a sweep, and each trial has its own metrics",
                  formatted("name a trial; `muster status {}` lists them", sweep->id()));
    }
    const BodySource history = service->metrics(service->get(DocumentKind::Job, job_).id());
    if (csv) print(csv_record({"time", "attempt", "step", "metric", "value"}));
    ItemWriter items(output_.wants_yaml());
    const auto take = [&](std::string_view lines) {
      std::string text;
      for (const auto& line : split(trim(lines), '\n')) {
        const auto report = from_sparse_json<MetricReport>(line);
        text += as_document ? items.add(encode(report)) : csv ? as_csv(report) : as_line(report);
      }
      print(text);
    };
    read_to_end({history}, {take});
    if (as_document) print(items.end());
    return 0;
  }

 private:
  std::string job_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> metrics_command() { return std::make_unique<MetricsCommand>(); }

}  // namespace muster
