#include "reporting/black_box.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "collectives/shared_memory.h"

namespace muster::runtime {
namespace {

// These two are also in worker/agent/black_box.cpp.
constexpr std::size_t kSlots = 16;
constexpr std::size_t kSlotBytes = 1024;
constexpr std::size_t kLongestOpening = 80;
constexpr std::size_t kMostKnown = 64;

}  // namespace

BlackBox::BlackBox()
    : file_(create_shared_memory(kSlots * kSlotBytes)),
      slots_(map_shared_memory(file_, kSlots * kSlotBytes)) {}

const std::string& BlackBox::template_for(const Diary& diary, CallEntry entry) {
  entry.call.number = 0;
  for (const auto& [other, text] : known_) {
    if (other.call == entry.call && other.place.line() == entry.place.line() &&
        other.place.file_name() == entry.place.file_name()) {
      return text;
    }
  }
  if (known_.size() == kMostKnown) known_.clear();
  std::string text = note_template(diary, entry);
  if (text.size() + kLongestOpening >= kSlotBytes) text = note_template(diary, {entry.call, {}});
  return known_.emplace_back(Known{entry, text}).text;
}

void BlackBox::note(const Diary& diary, const CallEntry& entry) {
  const std::string& rest = template_for(diary, entry);
  char* out = reinterpret_cast<char*>(slots_.get()) + entry.call.number % kSlots * kSlotBytes;
  char* const end = out + kSlotBytes;
  for (const std::string_view key : {R"({"serial":)", R"("call":{"number":)"}) {
    out = std::to_chars(std::ranges::copy(key, out).out, end, entry.call.number).ptr;
    *out++ = ',';
  }
  *std::ranges::copy(rest, out).out = '\0';
}

}  // namespace muster::runtime
