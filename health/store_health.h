// One store's state machine, and when to probe it.
//
// A client's traffic only ever raises a doubt; the sidecar's own reads settle it. A busy reply
// with no wait estimate is also what healthy throttling looks like, and the client sleeps too long
// on each to supply the repeats. TiKV's health service says SERVING while the read pool is stuck,
// so it serves as a ping: it tells a hung read from a silent store, and clears nobody.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "health/evidence.h"
#include "health/jitter.h"
#include "health/store_state.h"
#include "health/time.h"

namespace sidecar {

// A working store answers a point read in about a millisecond. These leave room for a distant
// one, and for a connection that has yet to be made.
inline constexpr Duration kProbeOverdue = 500ms;
inline constexpr Duration kPingOverdue = 750ms;

// The prober must report the end of each probe and ping, at the latest after these.
inline constexpr Duration kProbeTimeout = 5s;
inline constexpr Duration kPingTimeout = 4s;

struct ProbeOrder {
  ProbeTarget target;
  // Otherwise a store with a long queue is to refuse it at the door. In a full pool it could take
  // the place of a user's read.
  bool may_queue = true;
  Duration timeout = kProbeTimeout;
  StoreId via = 0;  // The neighbour that is to pass it on.
};

class StoreHealth {
 public:
  enum class Check : uint8_t { kNone, kProbe, kPing };

  // `jitter` must outlive this.
  StoreHealth(Instant now, Jitter& jitter);

  void OnEvidence(const Evidence& evidence, Instant now);
  void OnProbeResult(ProbeOutcome outcome, Instant now);
  void OnPingResult(bool answered, Instant now);
  // Its detour has failed, and the link's own pings go unanswered.
  void OnOutOfReach(Instant now) { Condemn(StoreState::kDown, "no way to it works", now); }
  // Ends any backoff: it has a new address, or somebody has seen it alive.
  void ProbeAfresh(Instant now);

  // The clients' reads show what a routine probe would.
  void OnReadsServed(Instant when);

  // Call at next_wake(), and send what it returns. At most one probe and one ping are out.
  Check Wake(Instant now);
  Instant next_wake() const;

  StoreState state() const { return state_; }
  std::string_view reason() const { return reason_; }
  Instant since() const { return since_; }
  // Nothing has come from it since a probe and a ping went out, not even a refusal.
  bool silent() const { return silent_; }
  // What is wrong may be the way to it.
  bool out_of_reach() const {
    return state_ == StoreState::kDown ||
           (state_ == StoreState::kSuspect && (silent_ || doubt_ == Signal::kTransportFailed));
  }
  // True once after a probe was kept out of a long queue. Only a client's read can then show that
  // the store serves, so one is to go there that a follower could have taken.
  bool TakeTrial() { return std::exchange(wants_trial_, false); }
  // For the probe that Wake() has just asked for. Its region is 0 until traffic has named one.
  ProbeOrder probe_order() const;

 private:
  enum class Ping : uint8_t { kNotSent, kOut, kAnswered, kFailed };

  struct Probe {
    Instant sent_at;
    Instant next_look;  // When to act on its still being unanswered.
    Ping ping = Ping::kNotSent;
    bool may_queue = true;
  };

  bool DoubtsAPool() const;
  void OnConnectionFailed(Instant now);
  void OnReadServed(Instant now, std::string_view reason = "a read succeeded");
  void OnProbeInconclusive(Instant now);
  void OnProbeRejected(Instant now);
  void OnProbeUnreachable(Instant now);
  Check OnProbeOverdue(Probe& probe, Instant now);
  void Doubt(Signal signal, std::string_view reason, Instant now);
  void Condemn(StoreState state, std::string_view reason, Instant now);
  void Enter(StoreState state, std::string_view reason, Instant now);
  void ProbeBy(Instant when);
  Duration Pause(bool probe_is_stuck, Instant now);
  Duration ProbationLength() const;

  Jitter* jitter_;
  StoreState state_ = StoreState::kHealthy;
  std::string_view reason_ = "nothing is known against it";
  Instant since_;
  ProbeTarget target_;

  std::optional<Probe> probe_;
  bool ping_out_ = false;
  bool silent_ = false;
  bool wants_trial_ = false;
  bool probing_group_ = false;  // The latest probe names a resource group, so it condemns nobody.
  Instant other_pool_served_at_ = kLongAgo;
  bool request_overdue_ = false;  // Since the last probe was sent.
  Instant last_probe_ = kLongAgo;
  Instant next_probe_;

  // Since the state was entered:
  int failed_probes_ = 0;
  int served_reads_ = 0;
  bool connection_failed_ = false;
  bool storage_serves_ =
      false;  // In another pool than the one in doubt, which may share its threads.

  Signal doubt_ = Signal::kReadServed;  // What last made it suspect.
  int false_alarms_ = 0;                // In a row, each soon after the last.
  Instant ignoring_until_ = kLongAgo;   // To a repeat of `doubt_`, after a false alarm.
  bool on_probation_ = false;           // Also while a doubt interrupts the probation.
  Instant probation_ends_;
  int relapses_ = 0;
};

}  // namespace sidecar
