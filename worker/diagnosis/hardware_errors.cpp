#include "worker/diagnosis/hardware_errors.h"

#include <algorithm>
#include <array>

#include "common/sequences.h"
#include "worker/diagnosis/rank_failure.h"

namespace muster {
namespace {

using Part = HardwareError::Part;

// The driver's other Xids, such as 13, 31 and 43, come of a program's own bugs or need no repair.
constexpr std::array kXidsOfNode{46, 48, 62, 64, 74, 79, 95, 119, 120, 140, 143};
// Of ibv_wc_status. Those that are in neither list, such as a wrong length, are software's.
constexpr std::array kStatusesOfAdapter{2, 4, 19, 21};
constexpr std::array kStatusesOfLink{5, 10, 11, 12, 13, 20};

constexpr std::size_t kLongestQuote = 300;

template <std::size_t Size>
bool is_among(const std::array<int, Size>& numbers, std::optional<std::int64_t> number) {
  return std::find(numbers.begin(), numbers.end(), number) != numbers.end();
}

// What follows `label`, up to any of `ends`. Empty if there is no such label.
std::string word_after(std::string_view line, std::string_view label, std::string_view ends) {
  const auto at = line.find(label);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + label.size());
  return std::string(line.substr(0, line.find_first_of(ends)));
}

std::optional<HardwareError> read_cuda_error(const std::string& line) {
  if (contains(line, "uncorrectable ECC error encountered"))
    return HardwareError{Part::Gpu, "an uncorrectable ECC error"};
  if (contains(line, "uncorrectable NVLink error detected"))
    return HardwareError{Part::Gpu, "an uncorrectable NVLink error"};
  return std::nullopt;
}

// "NVRM: Xid (PCI:0000:3b:00): 79, pid=4711, GPU has fallen off the bus."
std::optional<HardwareError> read_xid(const std::string& line) {
  const std::string address = word_after(line, "NVRM: Xid (", ")");
  const auto xid = parse_integer(word_after(line, address + "): ", ","));
  if (address.empty() || !is_among(kXidsOfNode, xid)) return std::nullopt;
  return HardwareError{Part::Gpu, formatted("Xid {}", *xid), address};
}

// NCCL's versions write "with error 12,", "with status=12" or "with status=IBV_WC_...(12)".
std::optional<std::int64_t> completion_status(const std::string& line) {
  if (!contains(line, "NET/IB") || !contains(line, "Got completion")) return std::nullopt;
  const std::string status = word_after(line, " with status=", " ");
  if (status.empty()) return parse_integer(word_after(line, " with error ", ","));
  return parse_integer(contains(status, "(") ? word_after(status, "(", ")") : status);
}

// "NET/IB : mlx5_1:1 async fatal event: ...", or "... hca mlx5_1"
std::string adapter_in(const std::string& line) {
  if (contains(line, " hca ")) return word_after(line, " hca ", " ");
  const std::string port = word_after(line, "NET/IB : ", " ");
  return contains(port, ":") ? port.substr(0, port.find(':')) : "";
}

std::optional<HardwareError> read_adapter_error(const std::string& line) {
  const bool is_fatal = contains(line, "NET/IB") && contains(line, "async fatal event: ");
  if (!is_fatal && !is_among(kStatusesOfAdapter, completion_status(line))) return std::nullopt;
  return HardwareError{Part::Adapter, "an InfiniBand error", adapter_in(line)};
}

std::optional<HardwareError> read_link_error(const std::string& line) {
  const bool is_fatal = (contains(line, "NET/IB") && contains(line, "async fatal event on ")) ||
                        contains(line, "communicator encountered a fatal error");
  if (!is_fatal && !is_among(kStatusesOfLink, completion_status(line))) return std::nullopt;
  return HardwareError{Part::Link, "an InfiniBand error", adapter_in(line)};
}

std::optional<HardwareError> read_port_error(const std::string& line) {
  if (!contains(line, "NET/IB") || !contains(line, ": port error")) return std::nullopt;
  return HardwareError{Part::Adapter, "an InfiniBand port error", adapter_in(line)};
}

std::optional<HardwareError> first_in(const Strings& lines,
                                      std::optional<HardwareError> (*read)(const std::string&)) {
  for (const std::string& line : lines) {
    auto error = read(line);
    if (!error) continue;
    error->line = line;
    return error;
  }
  return std::nullopt;
}

Strings fatal_lines(const ProcessReport& process) {
  const auto exception = fatal_exception(process);
  if (!exception) return process.failed() ? split(fatal_error(process), '\n') : Strings{};
  // NCCL gives the cause below the exception's first line, or printed it before.
  Strings lines{*exception};
  if (contains_any(lowercase(*exception), {"cuda", "hip error", "nccl", "cublas", "cudnn"}))
    append(lines, process.last_output);
  return lines;
}

bool is_whole_node(const AttemptSnapshot& snapshot, const RankView& view) {
  return snapshot.spec.launch == LaunchMode::Node &&
         (view.probe == nullptr || is_launcher(snapshot.spec, *view.probe));
}

std::string name_gpu(const AttemptSnapshot& snapshot, const RankView& view) {
  if (is_whole_node(snapshot, view)) return "a GPU";
  if (view.probe != nullptr) {
    for (const Channel& channel : view.probe->channels) {
      if (!channel.gpu.empty()) return "GPU " + channel.gpu;
    }
  }
  const Strings& given = snapshot.topology.place_of(view.rank).gpus;
  return given.empty() ? "a GPU" : "GPU " + join(given, " or ");
}

std::string name_device(const AttemptSnapshot& snapshot, const RankView& view,
                        const HardwareError& error) {
  if (error.part == Part::Gpu)
    return error.device.empty() ? name_gpu(snapshot, view) : "GPU " + error.device;
  const std::string adapter = error.device.empty() ? "an adapter" : "adapter " + error.device;
  return error.part == Part::Link ? "the link from " + adapter : adapter;
}

std::string hint_for(Part part, const std::string& host) {
  switch (part) {
    case Part::Gpu:
      return formatted(
          "The script is not at fault. Run on other GPUs, and show the administrator of {} its "
          "`nvidia-smi -q` and the Xid lines of its `dmesg`.",
          host);
    case Part::Adapter:
      return formatted(
          "The script is not at fault. Run on other nodes, and show the administrator of {} its "
          "`ibstat` and `dmesg`.",
          host);
    case Part::Link: break;
  }
  return "No rank had gone before, so suspect either end of the link or a switch: look at `ibstat` "
         "on both nodes. On a busy network, raise NCCL_IB_TIMEOUT.";
}

// Without a prefix of times, process ids and source lines.
std::string quote(std::string_view line) {
  constexpr std::string_view kWarning = "NCCL WARN ";
  if (const auto at = line.find(kWarning); at != std::string_view::npos)
    line.remove_prefix(at + kWarning.size());
  if (const auto at = line.find("CUDA error: "); at != std::string_view::npos)
    line.remove_prefix(at);
  return shorten(printable(trim(line)), kLongestQuote);
}

bool has_a_rank_left(const AttemptSnapshot& snapshot) {
  return std::any_of(snapshot.ranks.begin(), snapshot.ranks.end(), [](const RankView& view) {
    return view.has_ended() && !view.command->stopped && !view.command->failed();
  });
}

}  // namespace

std::optional<HardwareError> find_hardware_error(const Strings& lines) {
  if (auto error = first_in(lines, read_cuda_error)) return error;
  // A kernel's bug breaks transfers too, and an Xid that is printed beside it may be an old one.
  if (contains_any(join(lines, "\n"),
                   {"illegal memory access", "device-side assert", "misaligned address"}))
    return std::nullopt;
  if (auto error = first_in(lines, read_xid)) return error;
  if (auto error = first_in(lines, read_adapter_error)) return error;
  auto link = first_in(lines, read_link_error);
  // A port that goes down is not fatal by itself, but says which end of a dead link failed.
  auto port = link ? first_in(lines, read_port_error) : std::nullopt;
  return port ? port : link;
}

std::optional<HardwareError> hardware_error_of(const ProcessReport& process) {
  return find_hardware_error(fatal_lines(process));
}

bool has_hardware_fault(const ProcessReport& process) {
  const auto error = hardware_error_of(process);
  return error && error->blames_node();
}

bool name_hardware_fault(const AttemptSnapshot& snapshot, const ProcessReport& process,
                         Verdict& verdict) {
  const RankView& view = snapshot.ranks[process.rank];
  Strings lines = fatal_lines(process);
  // A rank that is stuck on its way out has no last output yet.
  if (view.probe != nullptr && view.probe->raised && view.probe->raised->fatal)
    append(lines, split(view.probe->raised->text, '\n'));
  return name_hardware_fault(snapshot, view, lines, verdict);
}

bool name_hardware_fault(const AttemptSnapshot& snapshot, const RankView& view,
                         const Strings& lines, Verdict& verdict) {
  const auto error = find_hardware_error(lines);
  if (!error || (!error->blames_node() && has_a_rank_left(snapshot))) return false;

  verdict.reason = Reason::HardwareFault;
  // Its victims may have ended in just the same way.
  verdict.culprits = is_whole_node(snapshot, view)
                         ? snapshot.topology.node_of(view.rank).rank_numbers()
                         : std::vector{view.rank};
  verdict.message =
      formatted("{} met {} on {} of {}: \"{}\".", name_ranks(verdict.culprits), error->what,
                name_device(snapshot, view, *error), view.host, quote(error->line));
  verdict.hint = hint_for(error->part, view.host);
  return true;
}

}  // namespace muster
