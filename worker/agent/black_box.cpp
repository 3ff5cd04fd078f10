#include "worker/agent/black_box.h"

#include <unistd.h>

#include <algorithm>

#include "common/doc/codec.h"
#include "jobspec/api/records.h"

namespace muster {
namespace {

constexpr std::size_t kSlots = 16;
constexpr std::size_t kSlotBytes = 1024;
constexpr std::size_t kLargestDump = 256 << 10;

struct Note {
  std::int64_t serial = 0;
  std::string channel;
  RankCall call;

  static Type describe();
};
MUSTER_RECORD(Note, serial, channel, call);

void add(const Note& note, ProcessSnapshot& snapshot) {
  auto& channels = snapshot.channels;
  auto channel = std::find_if(channels.begin(), channels.end(),
                              [&](const Channel& it) { return it.id == note.channel; });
  // Without its members, a channel would be taken for the whole world's.
  if (channel == channels.end()) {
    snapshot.complete = false;
    if (!contains(note.channel, "/")) return;
    channel = channels.insert(
        channel, {.id = note.channel, .members = {snapshot.join ? snapshot.join->rank : 0}});
  }
  std::vector<RankCall>& calls = channel->calls.edit();
  std::erase_if(calls, [&](const RankCall& it) { return it.number == note.call.number; });
  calls.push_back(note.call);
  channel->entered = std::max(channel->entered, note.call.number);
}

}  // namespace

std::string BlackBox::read(std::size_t offset, std::size_t size) const {
  std::string text(size, '\0');
  const ssize_t count = pread(file_.get(), text.data(), size, static_cast<off_t>(offset));
  text.resize(std::max<ssize_t>(count, 0));
  return text;
}

void BlackBox::add_calls(ProcessSnapshot& snapshot) const {
  std::map<std::int64_t, Note> notes;
  for (std::size_t slot = 0; slot < kSlots; ++slot) {
    const std::string text = read(slot * kSlotBytes, kSlotBytes);
    if (text.empty() || text[0] == '\0') continue;
    if (const auto note = parse_if_valid<Note>(text.substr(0, text.find('\0')))) {
      notes[note->serial] = *note;
    } else {
      snapshot.complete = false;  // It died while it wrote this one.
    }
  }
  for (const auto& [serial, note] : notes) add(note, snapshot);
}

std::optional<Stack> BlackBox::latest_place() const {
  const std::string text = read(kSlots * kSlotBytes, kSlotBytes);
  return parse_if_valid<Stack>(text.substr(0, text.find('\0')));
}

Strings BlackBox::dump() const {
  return split(read(kSlots * kSlotBytes + dump_read_, kLargestDump), '\n');
}

void BlackBox::forget_dump() {
  const std::string text = read(kSlots * kSlotBytes + dump_read_, kLargestDump);
  if (!contains(text, "Fatal Python error")) dump_read_ += text.size();
}

}  // namespace muster
