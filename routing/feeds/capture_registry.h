// Holds a TiCDC process's registration until its predecessor's entry is gone, and removes that
// entry where it is certain to be a ghost. docs/operators/ticdc.md gives the rule and its reasons.
#pragma once

#include <absl/container/btree_map.h>

#include <optional>
#include <span>
#include <vector>

#include "health/mode.h"
#include "routing/feeds/lease_ledger.h"
#include "routing/leaders/whereabouts.h"

namespace sidecar {

// Past these, a registration is not recorded, or not held.
inline constexpr size_t kMaxCaptures = 1024;
inline constexpr size_t kMaxHeldCaptures = 256;
inline constexpr Duration kLongestCaptureHold = 10min;

enum class Removal : uint8_t { kExpired, kRevoked, kDeleted };

struct LeaseTime {
  uint64_t raft_term = 0;
  Duration left{};  // Rounded down to seconds; negative if the lease is gone.
  Instant asked_at;
};

class CaptureRegistry {
 public:
  // None may call back before it returns, and each that names a method leads to one call of it.
  class Effects {
   public:
    virtual ~Effects() = default;
    virtual void List(Ticket ticket, std::string_view prefix) = 0;  // OnListed, or OnListingFailed.
    virtual void AskLeaseTime(Ticket ticket, LeaseId lease) = 0;    // OnLeaseTime.
    virtual void Remove(Ticket ticket, const Capture& ghost, Removal how) = 0;  // OnRemoved.
    virtual void Release(Ticket ticket) = 0;
    virtual void GhostIsGone(const Capture& ghost, Removal how) = 0;
  };

  struct Listing {
    Capture capture;
    std::string_view state;
  };

  CaptureRegistry(Effects& effects, GhostRule rule) : effects_(effects), rule_(rule) {}

  void SetRule(GhostRule rule) { rule_ = rule; }
  // While it is not, no Put is held and no entry is removed.
  void SetEnforcing(bool enforcing, Instant now);
  bool enforcing() const { return enforcing_; }
  // An earlier Put through here named the same address, and its entry is not known to be gone.
  bool KnowsPredecessorOf(const Capture& capture) const;

  // A Put of a capture key has arrived. False if it is to go on at once.
  bool Hold(Ticket ticket, Capture capture, Instant now);
  void Withdraw(Ticket ticket) { holds_.erase(ticket); }
  void OnPutApplied(const std::string& key, Instant now);
  void OnDeleteAsked(const std::string& key, Instant now);
  LeaseLedger& leases() { return leases_; }

  void OnListed(Ticket ticket, std::span<const Capture> listed, uint64_t raft_term, Instant now);
  void OnListingFailed(Ticket ticket, bool for_good, Instant now);
  void OnLeaseTime(Ticket ticket, LeaseId lease, const std::optional<LeaseTime>& time, Instant now);
  void OnRemoved(Ticket ticket, const std::string& key, std::optional<Removal> how, Instant now);

  void Wake(Instant now);
  Instant next_wake() const;

  std::vector<Listing> Captures(Instant now) const;

 private:
  // A Put that went through here.
  struct Record {
    Capture capture;
    Instant sent_at;
    Instant applied_by = kNever;
    Instant delete_asked_at = kNever;
  };

  struct Predecessor {
    Capture capture;
    bool lives = false;
    bool lease_gone = false;
    Removal how = Removal::kExpired;
    uint64_t raft_term = 0;
    Instant expires_by = kNever;  // Unless it is renewed, or the term changes.
  };

  struct Held {
    Capture capture;
    Instant arrived_at;
    Instant next_look;
    Instant listed_at;
    int calls_out = 0;
    absl::btree_map<std::string, Predecessor> predecessors;
  };

  std::vector<Capture> PredecessorsOf(const Held& held, std::span<const Capture> listed);
  void Confront(Ticket ticket, const Capture& predecessor, uint64_t raft_term, Instant now);
  // A request that failed long ago says nothing against a process that has renewed its lease since.
  bool DeleteWasAsked(const Record& record) const;
  Held* EndCall(Ticket ticket, Instant now);
  void Release(Ticket ticket, Instant now);
  void Remember(const Capture& capture, Instant now);

  Effects& effects_;
  GhostRule rule_;
  bool enforcing_ = true;
  LeaseLedger leases_;
  absl::btree_map<std::string, Record> records_;
  absl::btree_map<Ticket, Held> holds_;
};

}  // namespace sidecar
