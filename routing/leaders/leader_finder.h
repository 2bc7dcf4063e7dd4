// Finds where the regions of a store that is not serving are led now.
//
// The region's other replicas know first, and asking them also wakes a hibernating region, so they
// get most of the polling. PD says who those replicas are, mostly in answers that the client asked
// for anyway, and gives whole pages of leaders once many regions turn out to have moved.
#pragma once

#include <optional>
#include <span>

#include "routing/leaders/leader_beliefs.h"
#include "routing/leaders/lookup_pacer.h"
#include "routing/leaders/region.h"
#include "routing/leaders/scan_pacer.h"
#include "routing/leaders/whereabouts.h"

namespace sidecar {

inline constexpr size_t kMaxKnownRegions = 220'000;
inline constexpr size_t kMaxSearches = 100'000;

// Lookups that find nothing, per second and as a burst.
inline constexpr Budget kFirstPdLookups{500, 256};
inline constexpr Budget kRepeatedPdLookups{10, 10};
inline constexpr Budget kPatientPdLookups{2, 4};
inline constexpr Budget kFirstReplicaLookups{2000, 512};
inline constexpr int kMostRepeatsPerSecond = 200;
inline constexpr Budget kRepeatedReplicaLookups{kMostRepeatsPerSecond, 32};
inline constexpr Budget kPatientReplicaLookups{10, 10};

// None may call back before it returns. Each lookup leads to one call of the method for its result.
class LeaderLookups {
 public:
  virtual ~LeaderLookups() = default;
  virtual void AskPd(RegionId region) = 0;
  // One page of the regions from `region` on.
  virtual void ScanPd(RegionId region) = 0;
  // A leader read at one replica.
  virtual void AskReplica(const Route& route) = 0;
  // Has PD transfer a leader. Its outcome is not reported.
  virtual void MoveLeader(RegionId region, StoreId from, StoreId to) = 0;
  virtual void Answer(Ticket ticket, const Whereabouts& whereabouts) = 0;
};

class LeaderFinder {
 public:
  LeaderFinder(const StoreMonitor& stores, LeaderLookups& lookups, Jitter& jitter)
      : stores_(stores), lookups_(lookups), jitter_(jitter), beliefs_(stores) {}

  Whereabouts Locate(RegionId region, StoreId store, Instant now) const;

  // Plans one more round of lookups. `awaited` says that a request is held for the result. Returns
  // when the search began.
  Instant Seek(RegionId region, StoreId store, bool awaited, Instant now);

  void OnLeaderWanted(Instant now);
  // Has PD name the region's replicas, unless they are known well enough.
  void Describe(RegionId region, Instant now);
  // Fetches one page of the new leaders of a store that is being evicted.
  void Anticipate(StoreId store);
  // Whether a replica has just said that `store` leads, during a search.
  bool StillLeads(RegionId region, StoreId store, Instant now) const;

  // Without a report, the lookup failed.
  void OnPdLookup(RegionId region, const std::optional<RegionReport>& report, Instant now);
  void OnPdScan(std::span<const RegionReport> page, Instant now);
  void OnPdAnswerOverheard(std::span<const RegionReport> reports, Instant now);
  void OnReplicaLookup(const Route& asked, const ProbeResult& result, Instant now);
  LeaderBeliefs& beliefs() { return beliefs_; }

  // `waiting` is the number of requests that wait for news.
  void Wake(size_t waiting, Instant now);
  Instant next_wake() const;

  const LookupPacer& pd_lookups() const { return pd_lookups_; }
  const LookupPacer& replica_lookups() const { return replica_lookups_; }

 private:
  struct Description {
    Replicas replicas;
    StoreId leader_store = 0;
    Instant as_of;
  };

  struct Search {
    StoreId away_from = 0;  // 0 once it has succeeded.
    Instant started;
    Instant last_wanted;
    uint32_t replicas_asked = 0;
    bool pd_failed = false;
    bool electing = false;
    Instant still_led_at = kLongAgo;
  };

  const Search* FindSearch(RegionId region, StoreId store, Instant now) const;
  // True if the report told something new.
  bool Learn(const RegionReport& report, Instant now);
  bool EndSearchIfFound(RegionId region, Instant now);
  void ConsiderScan(RegionId region, Instant now);
  bool HasFollowerToWake(RegionId region) const;
  // False if the region has no serving replica other than on `store`, or that serves again.
  bool AskReplica(RegionId region, StoreId store, uint32_t turn);

  const StoreMonitor& stores_;
  LeaderLookups& lookups_;
  Jitter& jitter_;
  LeaderBeliefs beliefs_;
  RegionCache<Description> regions_{kMaxKnownRegions};
  RegionCache<Search> searches_{kMaxSearches};
  LookupPacer pd_lookups_{kFirstPdLookups, kRepeatedPdLookups, kPatientPdLookups};
  LookupPacer replica_lookups_{kFirstReplicaLookups, kRepeatedReplicaLookups,
                               kPatientReplicaLookups};
  ScanPacer scans_;
  RegionId next_page_ = 0;  // Where a run of useful pages goes on.
  Instant next_ageing_ = kLongAgo;
};

}  // namespace sidecar
