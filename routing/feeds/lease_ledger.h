// What each etcd lease's holder must believe about it, from the replies that it was given here.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "health/time.h"
#include "routing/feeds/capture.h"

namespace sidecar {

// A lease past this is not known here, and so is never revoked.
inline constexpr size_t kMaxLeases = 65'536;

class LeaseLedger {
 public:
  void OnGranted(LeaseId lease, Instant now);
  // False if the keepalive must be dropped.
  bool OnRenewalAsked(LeaseId lease, Instant now);
  void OnRenewed(LeaseId lease, Duration ttl, uint64_t raft_term, Instant now);
  void OnRevokeAsked(LeaseId lease, Instant now);
  // Whether this host reaches a member that knows a leader of etcd.
  void SetEtcdReachable(bool reachable, Instant now);
  // From now on its holder cannot be told that it lives.
  void Condemn(LeaseId lease);

  // It was granted and renewed through here, and a holder that still runs has given it up by now.
  bool HasLapsed(LeaseId lease, Instant now) const;
  // A keepalive that was sent after `since` has been answered, so its holder runs.
  bool RenewedSince(LeaseId lease, Instant since) const;
  // It lapsed while etcd was out of reach, and stands only because a new leader has extended it. A
  // lease that falls silent while etcd works may be renewed through another endpoint.
  bool IsGhost(LeaseId lease, uint64_t raft_term, Instant now) const;
  // And it has not been renewed since.
  bool RevokeWasAsked(LeaseId lease) const;

 private:
  struct Lease {
    Instant last_seen;
    Instant lapses_at = kNever;
    Duration ttl{};
    Instant asked_at = kLongAgo;
    Instant next_ask_by = kNever;  // If its holder renews only through here.
    Instant answered_ask_at = kLongAgo;
    Instant revoke_asked_at = kNever;
    uint64_t raft_term = 0;  // Of the last renewal.
    bool granted_here = false;
    bool strayed = false;  // It has missed that time since the last renewal.
    bool condemned = false;
    bool lapsed_in_outage = false;
  };

  Lease* Note(LeaseId lease, Instant now);
  Lease Find(LeaseId lease) const;
  bool LapsedInThisOutage(const Lease& lease, Instant now) const;

  absl::flat_hash_map<LeaseId, Lease> leases_;
  Instant etcd_away_since_ = kNever;
  Instant next_pruning_ = kLongAgo;
};

}  // namespace sidecar
