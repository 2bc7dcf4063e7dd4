#include "routing/feeds/capture_registry.h"

#include <algorithm>

namespace sidecar {
namespace {

constexpr Duration kLookAgainAfter = 250ms;

// An address alone proves nothing, since several hosts may advertise the same one. It only says
// whose fate has to be found out.
bool MayPrecede(const Capture& earlier, const Capture& later) {
  return earlier.address == later.address && earlier.key != later.key &&
         earlier.lease != later.lease && earlier.lease != 0 &&
         CapturePrefixOf(earlier.key) == CapturePrefixOf(later.key);
}

bool Lists(std::span<const Capture> captures, const std::string& key) {
  return std::ranges::find(captures, key, &Capture::key) != captures.end();
}

}  // namespace

void CaptureRegistry::SetEnforcing(bool enforcing, Instant now) {
  enforcing_ = enforcing;
  while (!enforcing && !holds_.empty()) Release(holds_.begin()->first, now);
}

bool CaptureRegistry::KnowsPredecessorOf(const Capture& capture) const {
  return std::ranges::any_of(
      records_, [&](const auto& entry) { return MayPrecede(entry.second.capture, capture); });
}

bool CaptureRegistry::Hold(Ticket ticket, Capture capture, Instant now) {
  if (!enforcing_) {
    Remember(capture, now);
    return false;
  }
  if (holds_.size() >= kMaxHeldCaptures) return false;
  holds_.emplace(ticket, Held{.capture = std::move(capture), .arrived_at = now, .next_look = now});
  return true;
}

void CaptureRegistry::OnPutApplied(const std::string& key, Instant now) {
  if (const auto found = records_.find(key); found != records_.end())
    found->second.applied_by = now;
}

void CaptureRegistry::OnDeleteAsked(const std::string& key, Instant now) {
  if (const auto found = records_.find(key); found != records_.end())
    found->second.delete_asked_at = now;
}

void CaptureRegistry::OnListed(Ticket ticket, std::span<const Capture> listed, uint64_t raft_term,
                               Instant now) {
  Held* held = EndCall(ticket, now);
  if (held == nullptr) return;
  const std::vector<Capture> present = PredecessorsOf(*held, listed);
  absl::erase_if(held->predecessors, [&](const auto& entry) {
    if (Lists(present, entry.first)) return false;
    if (!entry.second.lives) effects_.GhostIsGone(entry.second.capture, entry.second.how);
    return true;
  });

  // The repeat of a Put that was applied changes nothing.
  if (!Lists(listed, held->capture.key)) {
    for (const Capture& capture : present) {
      Predecessor& predecessor =
          held->predecessors.try_emplace(capture.key, Predecessor{capture}).first->second;
      predecessor.lives |= leases_.RenewedSince(capture.lease, held->arrived_at);
      if (predecessor.lives) continue;
      ++held->calls_out;
      Confront(ticket, capture, raft_term, now);
    }
  }
  if (held->calls_out == 0) Release(ticket, now);
}

void CaptureRegistry::OnListingFailed(Ticket ticket, bool for_good, Instant now) {
  if (EndCall(ticket, now) != nullptr && for_good) Release(ticket, now);
}

void CaptureRegistry::OnLeaseTime(Ticket ticket, LeaseId lease,
                                  const std::optional<LeaseTime>& time, Instant now) {
  Held* held = EndCall(ticket, now);
  if (held == nullptr || !time) return;
  for (auto& [key, predecessor] : held->predecessors) {
    if (predecessor.capture.lease != lease) continue;
    predecessor.lease_gone = time->left < 0s;
    // Each new leader extends every lease, which is no sign of life.
    if (std::exchange(predecessor.raft_term, time->raft_term) != time->raft_term)
      predecessor.expires_by = kNever;
    if (time->left > 0s && time->asked_at + time->left > predecessor.expires_by) {
      predecessor.lives = true;
      held->next_look = now;
    }
    predecessor.expires_by = std::min(predecessor.expires_by, now + time->left + 1s);
  }
}

void CaptureRegistry::OnRemoved(Ticket ticket, const std::string& key, std::optional<Removal> how,
                                Instant now) {
  if (how) records_.erase(key);
  Held* held = EndCall(ticket, now);
  if (held == nullptr || !how) return;
  held->predecessors.at(key).how = *how;
  held->next_look = now;
}

void CaptureRegistry::Wake(Instant now) {
  std::vector<Ticket> overdue;
  for (auto& [ticket, held] : holds_) {
    if (held.calls_out > 0 || now < held.next_look) continue;
    if (now > held.arrived_at + kLongestCaptureHold) {
      overdue.push_back(ticket);
      continue;
    }
    held.calls_out = 1;
    held.listed_at = now;
    held.next_look = kNever;
    effects_.List(ticket, CapturePrefixOf(held.capture.key).value_or(held.capture.key));
  }
  for (const Ticket ticket : overdue) Release(ticket, now);
}

Instant CaptureRegistry::next_wake() const {
  Instant next = kNever;
  for (const auto& [ticket, held] : holds_) {
    if (held.calls_out == 0) next = std::min(next, held.next_look);
  }
  return next;
}

std::vector<CaptureRegistry::Listing> CaptureRegistry::Captures(Instant now) const {
  std::vector<Listing> captures;
  for (const auto& [key, record] : records_) {
    const LeaseId lease = record.capture.lease;
    const bool over =
        DeleteWasAsked(record) || leases_.RevokeWasAsked(lease) || leases_.HasLapsed(lease, now);
    captures.push_back({record.capture, over ? "lapsed" : "registered"});
  }
  for (const auto& [ticket, held] : holds_) captures.push_back({held.capture, "held"});
  return captures;
}

// Those that etcd lists, and those whose Put was sent and may yet be applied.
std::vector<Capture> CaptureRegistry::PredecessorsOf(const Held& held,
                                                     std::span<const Capture> listed) {
  std::vector<Capture> present;
  std::ranges::copy_if(listed, std::back_inserter(present),
                       [&](const Capture& capture) { return MayPrecede(capture, held.capture); });
  absl::erase_if(records_, [&](const auto& entry) {
    const auto& [key, record] = entry;
    if (!MayPrecede(record.capture, held.capture) || Lists(listed, key)) return false;
    const auto known = held.predecessors.find(key);
    const bool gone = record.applied_by < held.listed_at ||
                      (known != held.predecessors.end() && known->second.lease_gone);
    if (!gone) present.push_back(record.capture);
    return gone;
  });
  return present;
}

void CaptureRegistry::Confront(Ticket ticket, const Capture& predecessor, uint64_t raft_term,
                               Instant now) {
  const auto record = records_.find(predecessor.key);
  const bool own = rule_ == GhostRule::kRevoke && record != records_.end() &&
                   record->second.capture.lease == predecessor.lease;
  if (own && (leases_.RevokeWasAsked(predecessor.lease) ||
              leases_.IsGhost(predecessor.lease, raft_term, now))) {
    leases_.Condemn(predecessor.lease);
    effects_.Remove(ticket, predecessor, Removal::kRevoked);
  } else if (own && DeleteWasAsked(record->second)) {
    // It may have been an operator's, so it justifies no more than itself.
    effects_.Remove(ticket, predecessor, Removal::kDeleted);
  } else {
    effects_.AskLeaseTime(ticket, predecessor.lease);
  }
}

bool CaptureRegistry::DeleteWasAsked(const Record& record) const {
  return record.delete_asked_at != kNever &&
         !leases_.RenewedSince(record.capture.lease, record.delete_asked_at);
}

CaptureRegistry::Held* CaptureRegistry::EndCall(Ticket ticket, Instant now) {
  const auto found = holds_.find(ticket);
  if (found == holds_.end()) return nullptr;
  Held& held = found->second;
  --held.calls_out;
  held.next_look = std::min(held.next_look, now + kLookAgainAfter);
  return &held;
}

void CaptureRegistry::Release(Ticket ticket, Instant now) {
  Remember(holds_.extract(ticket).mapped().capture, now);
  effects_.Release(ticket);
}

void CaptureRegistry::Remember(const Capture& capture, Instant now) {
  if (records_.size() >= kMaxCaptures) {
    records_.erase(std::ranges::min_element(
        records_, {}, [](const auto& entry) { return entry.second.sent_at; }));
  }
  records_[capture.key] = {capture, now};
}

}  // namespace sidecar
