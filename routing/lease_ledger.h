// What each etcd lease's holder must believe about it, from the replies that it was given here.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "health/time.h"
#include "routing/capture.h"

namespace sidecar {

// A lease past this is not known here, and so is never revoked.
inline constexpr size_t kMaxLeases = 65'536;

class LeaseLedger {
 public:
  void OnGranted(LeaseId lease, Duration ttl, Instant now);
  // False if the keepalive must be dropped.
  bool OnRenewalAsked(LeaseId lease, Instant now);
  void OnRenewed(LeaseId lease, Duration ttl, Instant now);
  void OnRevokeAsked(LeaseId lease, Instant now);
  // From now on its holder cannot be told that it lives.
  void Condemn(LeaseId lease);

  // It was granted through here, and a holder that still runs has given it up by now.
  bool HasLapsed(LeaseId lease, Instant now) const;
  // A keepalive that was sent after `since` has been answered, so its holder runs.
  bool RenewedSince(LeaseId lease, Instant since) const;
  bool RevokeWasAsked(LeaseId lease) const;

 private:
  struct Lease {
    Instant last_seen;
    Instant lapses_at = kNever;  // Known only for a lease that was granted through here.
    Duration ttl{};
    Instant asked_at = kLongAgo;
    Instant answered_ask_at = kLongAgo;
    bool revoke_asked = false;
    bool condemned = false;
  };

  Lease* Note(LeaseId lease, Instant now);
  Lease Find(LeaseId lease) const;

  absl::flat_hash_map<LeaseId, Lease> leases_;
  Instant next_pruning_ = kLongAgo;
};

}  // namespace sidecar
