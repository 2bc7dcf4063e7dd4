#include "routing/feeds/lease_ledger.h"

namespace sidecar {
namespace {

// etcd's client looks for overdue leases once a second. The rest is for the reply's delivery.
constexpr Duration kLapseMargin = 1500ms;

// It then asks twice a second until it is answered.
constexpr int kRenewalsPerTtl = 3;
// Longer than any outage after which a ghost is worth revoking.
constexpr Duration kMemory = 1h;

}  // namespace

void LeaseLedger::OnGranted(LeaseId lease, Instant now) {
  if (Lease* entry = Note(lease, now)) *entry = {.last_seen = now, .granted_here = true};
}

bool LeaseLedger::OnRenewalAsked(LeaseId lease, Instant now) {
  Lease* entry = Note(lease, now);
  if (entry == nullptr) return true;
  if (entry->condemned) return false;
  entry->strayed |= now > entry->next_ask_by;
  entry->next_ask_by = now + kLapseMargin;
  entry->asked_at = now;
  entry->lapsed_in_outage = false;
  // Whoever still asks has not given up: it was paused, or also renews by another way.
  if (now >= entry->lapses_at) entry->lapses_at = now + entry->ttl + kLapseMargin;
  return true;
}

void LeaseLedger::OnRenewed(LeaseId lease, Duration ttl, uint64_t raft_term, Instant now) {
  Lease* entry = Note(lease, now);
  if (entry == nullptr || entry->condemned) return;
  entry->answered_ask_at = entry->asked_at;
  entry->lapsed_in_outage = false;
  entry->strayed = false;
  entry->next_ask_by = now + ttl / kRenewalsPerTtl + kLapseMargin;
  entry->ttl = ttl;
  entry->raft_term = raft_term;
  // Even a late reply counts, since a starved client may be later still in giving up.
  if (entry->granted_here) entry->lapses_at = now + ttl + kLapseMargin;
}

void LeaseLedger::OnRevokeAsked(LeaseId lease, Instant now) {
  if (Lease* entry = Note(lease, now)) entry->revoke_asked_at = now;
}

void LeaseLedger::SetEtcdReachable(bool reachable, Instant now) {
  if (!reachable) {
    etcd_away_since_ = std::min(etcd_away_since_, now);
  } else if (etcd_away_since_ != kNever) {
    for (auto& [id, lease] : leases_) lease.lapsed_in_outage |= LapsedInThisOutage(lease, now);
    etcd_away_since_ = kNever;
  }
}

void LeaseLedger::Condemn(LeaseId lease) {
  if (const auto found = leases_.find(lease); found != leases_.end())
    found->second.condemned = true;
}

bool LeaseLedger::HasLapsed(LeaseId lease, Instant now) const {
  return now >= Find(lease).lapses_at;
}

bool LeaseLedger::RenewedSince(LeaseId lease, Instant since) const {
  return Find(lease).answered_ask_at > since;
}

bool LeaseLedger::IsGhost(LeaseId lease, uint64_t raft_term, Instant now) const {
  const Lease entry = Find(lease);
  return (entry.lapsed_in_outage || LapsedInThisOutage(entry, now)) && raft_term != entry.raft_term;
}

bool LeaseLedger::RevokeWasAsked(LeaseId lease) const {
  const Instant asked_at = Find(lease).revoke_asked_at;
  return asked_at != kNever && !RenewedSince(lease, asked_at);
}

// Its holder kept coming here in vain, and gave up before any other endpoint could have answered.
bool LeaseLedger::LapsedInThisOutage(const Lease& lease, Instant now) const {
  return now >= lease.lapses_at && lease.asked_at >= etcd_away_since_ && !lease.strayed &&
         lease.next_ask_by >= lease.lapses_at - kLapseMargin;
}

LeaseLedger::Lease* LeaseLedger::Note(LeaseId lease, Instant now) {
  if (now >= next_pruning_) {
    next_pruning_ = now + 1min;
    absl::erase_if(leases_,
                   [&](const auto& entry) { return entry.second.last_seen + kMemory < now; });
  }
  if (leases_.size() >= kMaxLeases && !leases_.contains(lease)) return nullptr;
  Lease& entry = leases_[lease];
  entry.last_seen = now;
  return &entry;
}

LeaseLedger::Lease LeaseLedger::Find(LeaseId lease) const {
  const auto found = leases_.find(lease);
  return found == leases_.end() ? Lease{} : found->second;
}

}  // namespace sidecar
