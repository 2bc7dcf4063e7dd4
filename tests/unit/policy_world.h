// A cluster and its network, without sockets and on simulated time. It knows nothing of the
// sidecar.
#pragma once

#include <absl/functional/any_invocable.h>

#include <array>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "health/evidence.h"
#include "routing/leaders/region.h"

namespace sidecar::simulated {

enum class Condition : uint8_t {
  kWell,
  kSlow,         // In everything.
  kAppliesLate,  // Its followers apply a write before it does.
  kHalfDead,     // It rejects reads, and applies late.
  kHung,         // Reads wait until it is well.
  kSlowReads,    // Three reads in ten take 300 ms.
  kSlowLink,     // From the clients' hosts only.
  kRefusing,
  kSilent,
  kCutOff,   // From the clients' hosts only.
  kStarved,  // Every message costs it half as much again.
};

struct Message {
  enum class Kind : uint8_t { kRead, kReplicaRead, kWrite, kPing, kRegionInfo };

  Kind kind = Kind::kRead;
  RegionId region = 0;
  StoreId via = 0;  // The store that forwards it.
};

struct Response {
  enum class Kind : uint8_t { kReply, kRefused, kBroken };

  Kind kind = Kind::kReply;
  Reply reply;
  // A region's data is the number of writes that have been applied to it.
  uint64_t applied = 0;
  uint64_t log_end = 0;
};

using OnResponse = absl::AnyInvocable<void(const Response&)>;
using BySecond = std::map<int64_t, int>;

struct Layout {
  StoreId stores = 5;
  size_t regions = 10;
  Duration work_per_message{};  // A store does one at a time.
  bool balanced = false;  // Followers take turns, as PD would place them. Otherwise, at random.
};

class World {
 public:
  World(uint64_t seed, const Layout& layout);

  void SetCondition(StoreId store, Condition condition);
  void SetPd(bool up, Duration lag);
  // To another voter that can lead, if there is one. Followers and PD hear of it later.
  void MoveLeader(RegionId id, StoreId only_to = 0);
  void MoveLeadersOff(StoreId store);
  void MoveReplica(RegionId id);

  // `on_response` may never be called.
  void Send(StoreId store, const Message& message, OnResponse on_response);
  // At most `limit` regions, and none while PD is down.
  std::vector<RegionReport> AskPd(RegionId first, size_t limit);
  void TakeTimestamp() { ++messages_at_pd_[second()]; }
  // Whether PD or a replica has said, within `period`, that `store` leads.
  bool WasNamedLeader(RegionId region, StoreId store, Duration period) const;
  const std::array<StoreId, 3>& VotersOf(RegionId region) const {
    return regions_.at(region - 1).at_pd.voters;
  }
  // The newest data that any client has been given.
  uint64_t& seen(RegionId region) { return regions_.at(region - 1).seen; }

  void After(Duration delay, absl::AnyInvocable<void()> event);
  void RunFor(Duration duration);
  void Require(bool holds, std::string_view invariant);
  uint64_t Random(uint64_t below) { return random_() % below; }
  Duration RandomUpTo(Duration limit) {
    return Duration(Random(static_cast<uint64_t>(limit.count()) + 1));
  }

  Instant now() const { return now_; }
  int64_t second() const { return now_.time_since_epoch() / 1s; }
  const Layout& layout() const { return layout_; }
  // Counts the changes to the cluster, and to what anybody knows of it.
  uint64_t changes() const { return changes_; }
  void NoteChange() { ++changes_; }
  const BySecond& messages_at(StoreId store) const { return stores_.at(store).messages; }
  const BySecond& messages_at_pd() const { return messages_at_pd_; }
  const std::string& violation() const { return violation_; }

 private:
  struct View {
    uint64_t term = 0;
    StoreId leader = 0;
    std::array<StoreId, 3> voters{};
  };

  struct Replica {
    View view;
    uint64_t applied = 0;
    Instant named_leader_at = kLongAgo;
  };

  struct Region {
    View truth;
    View at_pd;
    std::vector<Replica> at_store;
    uint64_t committed = 0;
    uint64_t seen = 0;
  };

  struct Exchange {
    StoreId store = 0;
    Message message;
    OnResponse on_response;  // Empty once it has been called.
  };
  using Open = std::shared_ptr<Exchange>;

  struct Store {
    Condition condition = Condition::kWell;
    Instant busy_until;
    std::vector<Open> stuck;
    BySecond messages;
  };

  struct Event {
    Instant at;
    uint64_t number = 0;
    absl::AnyInvocable<void()> run;
  };

  void Arrive(const Open& open);
  void Serve(const Open& open);
  void Write(const Open& open);
  void Respond(const Open& open, const Response& response);
  void Break(const Open& open, Response::Kind how, Duration delay);
  bool IsOutOfReach(const Exchange& exchange) const;
  void Announce(RegionId id);
  bool Runs(StoreId store) const;
  Duration TravelTime(const Exchange& exchange) const;
  Duration ApplyDelay(StoreId store) const;

  Layout layout_;
  std::mt19937_64 random_;
  Instant now_;
  std::vector<Event> events_;  // A heap.
  uint64_t last_event_ = 0;
  std::vector<Store> stores_;    // Ids count from 1.
  std::vector<Region> regions_;  // So do these.
  bool pd_up_ = true;
  Duration pd_lag_ = 100ms;
  BySecond messages_at_pd_;
  uint64_t changes_ = 0;
  std::string violation_;
};

inline int Peak(const BySecond& by_second) {
  int peak = 0;
  for (const auto& [second, count] : by_second) peak = std::max(peak, count);
  return peak;
}

// Of the seconds from `first`, and before `end`.
inline int Total(const BySecond& by_second, int64_t first = 0, int64_t end = INT64_MAX) {
  int total = 0;
  for (const auto& [second, count] : by_second)
    total += second >= first && second < end ? count : 0;
  return total;
}

inline Peer PeerOf(RegionId region, StoreId store) { return {region * 100 + store, store}; }

}  // namespace sidecar::simulated
