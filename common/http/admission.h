// Keeps what strangers can cost a server within bounds, without letting them shut others out: when
// there are too many connections or bytes, the peer that has kept it waiting longest goes.
#pragma once

#include <cstddef>
#include <list>
#include <optional>

namespace muster {

// For one thread.
class Admission {
 public:
  // One connection's place.
  class Slot {
   public:
    explicit Slot(Admission& admission) : admission_(&admission) { ++admission.slots_; }
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    virtual ~Slot() { leave(); }

   protected:
    // The server waits for this peer from now on, and may turn it out.
    void await_peer();
    // The peer waits for the server, or has been vouched for, so it stays.
    void keep();
    // Counts bytes that are held for an awaited peer. It may be turned out for them.
    void hold(std::size_t bytes);
    void leave();

   private:
    friend class Admission;
    // Its slot has been taken away, so it must close at once.
    virtual void turned_out() = 0;

    Admission* admission_;
    std::optional<std::list<Slot*>::iterator> awaited_at_, holding_at_;
    std::size_t held_ = 0;
  };

  Admission(std::size_t most_slots, std::size_t most_bytes)
      : most_slots_(most_slots), most_bytes_(most_bytes) {}

  // Whether there is room for one more, once awaited peers have made way.
  bool make_room();
  // False if no peer is awaited.
  bool turn_out_one();

 private:
  static void turn_out(Slot& slot);

  std::size_t most_slots_, most_bytes_;
  std::size_t slots_ = 0, held_ = 0;
  std::list<Slot*> awaited_, holding_;  // longest first
};

}  // namespace muster
