#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/service_choice.h"

namespace muster {
namespace {

class NodesCommand : public Command {
 public:
  std::vector<Option> options() override {
    return service_.options(
        {{"--forget", &forget_, "Let jobs use this node again", "NODE"}, output_.option()});
  }

  int run() override {
    const bool as_document = output_.wants_document();
    const auto service = service_.connect();
    const std::vector<ExcludedNode> nodes = service->excluded_nodes();
    if (forget_) {
      if (std::ranges::count(nodes, *forget_, &ExcludedNode::node) == 0) {
        throw Error(ErrorKind::NotFound, printable(*forget_) + " is not avoided",
                    "`muster nodes` lists those that are");
      }
      service->forget_node(*forget_);
      print_error(formatted("muster: new jobs may use {} again\n", printable(*forget_)));
    } else if (as_document) {
      output_.print(Value::map({{"items", encode(nodes)}}));
    } else if (nodes.empty()) {
      print_error("No node is avoided.\n");
    } else {
      std::vector<Strings> rows{{"NODE", "REASON", "UNTIL", "MESSAGE"}};
      for (const ExcludedNode& it : nodes) {
        rows.push_back({printable(it.node), name_of(it.reason), format_timestamp(it.until),
                        printable(it.message)});
      }
      print(table(rows));
    }
    return 0;
  }

 private:
  std::optional<std::string> forget_;
  OutputChoice output_;
  ServiceChoice service_;
};

}  // namespace

std::unique_ptr<Command> nodes_command() { return std::make_unique<NodesCommand>(); }

}  // namespace muster
