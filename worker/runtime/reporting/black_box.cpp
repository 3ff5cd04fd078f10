#include "reporting/black_box.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "collectives/shared_memory.h"

namespace muster::runtime {
namespace {

// These two are also in worker/agent/black_box.cpp. One more slot holds the place.
constexpr std::size_t kSlots = 16;
constexpr std::size_t kSlotBytes = 1024;
constexpr std::size_t kFileBytes = (kSlots + 1) * kSlotBytes;
constexpr std::size_t kLongestOpening = 80;
constexpr std::size_t kMostKnown = 64;

template <class Known, class Make>
const std::string& recall(std::vector<Known>& all, const Call& call, const Place& place,
                          std::string_view doing, const Make& make) {
  for (const Known& known : all) {
    if (known.place.line() == place.line() && known.place.file_name() == place.file_name() &&
        known.call == call && known.doing == doing) {
      return known.text;
    }
  }
  if (all.size() == kMostKnown) all.clear();
  return all.emplace_back(Known{call, place, std::string(doing), make()}).text;
}

}  // namespace

BlackBox::BlackBox()
    : file_(create_shared_memory(kFileBytes)), slots_(map_shared_memory(file_, kFileBytes)) {}

char* BlackBox::slot(std::size_t index) const {
  return reinterpret_cast<char*>(slots_.get()) + index * kSlotBytes;
}

void BlackBox::note_call(const RankState& state, const CallEntry& entry) {
  Call unnumbered = entry.call;
  unnumbered.number = 0;
  const std::string& rest = recall(calls_, unnumbered, entry.place, "", [&] {
    const std::string text = note_template(state, entry);
    return text.size() + kLongestOpening < kSlotBytes ? text
                                                      : note_template(state, {entry.call, {}});
  });
  char* out = slot(entry.call.number % kSlots);
  char* const end = out + kSlotBytes;
  for (const std::string_view key : {R"({"serial":)", R"("call":{"number":)"}) {
    out = std::to_chars(std::ranges::copy(key, out).out, end, entry.call.number).ptr;
    *out++ = ',';
  }
  *std::ranges::copy(rest, out).out = '\0';
}

void BlackBox::note_place(const RankState& state) {
  const std::string& text =
      recall(places_, {}, state.place, state.doing, [&] { return stack_text(state); });
  slot(kSlots)[text.copy(slot(kSlots), kSlotBytes - 1)] = '\0';
}

}  // namespace muster::runtime
