// One KV request's whole life. It is told what has happened, and returns what is to be done. It
// does no I/O and reads no clock, so the workers and the simulation run the same machine.
#pragma once

#include <memory>

#include "routing/request/rules.h"
#include "routing/request/store_context.h"

namespace sidecar {

struct Action {
  enum class Kind : uint8_t {
    kSend,  // To its own store, through `peer`'s if that is set. Leads to OnReply or OnPathLost.
    kAskFollower,   // `peer`. Leads to OnFollowerReply.
    kProve,         // That `peer`'s answer is one that the leader could give. Leads to OnProof.
    kAskForLeader,  // question(), in place of any earlier one. Leads to OnWhereabouts.
    kNudge,         // The connection may have lost the last packet.
    kObserve,       // Run TakeShadow() on its own.
    // Each of these is the client's one answer.
    kPassReply,
    kPassFollowerReply,  // `peer`'s.
    kPassLoss,
    kHint,  // `peer`.
    kRegionNotFound,
    kFail,  // For `reason`.
  };

  Kind kind = Kind::kSend;
  Reason reason = Reason::kLeaderUnknown;
  Peer peer;
};

using Actions = absl::InlinedVector<Action, 2>;

class Request {
 public:
  // `store` must outlive it. `call_deadline` may be kNever. A batched request can always take a
  // detour.
  Request(StoreContext& store, const Command& command, const RequestFacts& facts,
          Instant call_deadline, Instant now, bool batched = true);
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  ~Request();

  // A shadow is the same machine as if steering were enforced. It records what it decides, and of
  // its actions only kAskForLeader is to be carried out. It begins with OnTimer.
  static Request ShadowOfLoss(StoreContext& store, const Command& command, RegionId region,
                              Instant now);
  Request TakeShadow();

  // Whether its bytes should be kept, as it arrives and later.
  bool wants_copy() const;
  bool needs_copy() const { return has_copy_ && !answered_; }
  Actions OnArrived(bool has_copy, Instant now);
  // `reply` is missing where the command's replies say nothing. A busy one may be kept back.
  Actions OnReply(const std::optional<Reply>& reply, bool can_keep, Instant now);
  Actions OnPathLost(bool connection_failed, bool unprocessed, Instant now);
  Actions OnFollowerReply(StoreId follower, ReplyKind reply, Instant now);
  Actions OnProof(StoreId follower, bool safe, Instant now);
  Actions OnWhereabouts(const Whereabouts& whereabouts, Instant now);
  // At wake_at(), and when the store's treatment changes.
  Actions OnTimer(Instant now);
  // Its client has said all, so it cannot go to the store a second time.
  void ForbidSending() { may_send_ = false; }
  // Its client is not reading, so its time says nothing of the store.
  void Excuse() { timed_ = excused_ = true; }

  // At most once, as soon as it is answered or its time is up. Nothing if it fared well.
  std::optional<Outcome> TakeOutcome(Instant now);
  // The same, when its call ends first.
  std::optional<Outcome> TakeOutcomeOfEnd(bool failed, Instant now);
  // Its client still waits.
  bool awaited() const { return !settled_; }
  // A scan or a wait for a lock may well be long.
  bool IsOverdue(Instant now) const {
    return now >= arrived_at_ + kLongWait && !excused_ &&
           (command_->gauge != Gauge::kNone || store_->treatment().abandoned);
  }
  Instant arrived_at() const { return arrived_at_; }

  Question question() const;
  Instant wake_at() const { return wake_at_; }
  // The store has it, and owes a reply.
  bool in_store() const { return stage_ == Stage::kSent; }
  bool answered() const { return answered_; }
  bool done() const { return answered_ && (!in_store() || is_shadow_); }
  const Command& command() const { return *command_; }
  const RequestFacts& facts() const { return facts_; }
  Instant sent_at() const { return sent_at_; }

 private:
  // A try at a follower. The one at the request's own store is `stage_` and `sent_at_`.
  struct Attempt {
    Peer target;
    Reason reason = Reason::kStillLeads;
    Instant sent_at;
    bool open = true;
    bool late = false;
    // It only waits for an abandoned leader to catch up, as any other follower's answer would.
    bool proving = false;
    HedgeBudget* paid_by = nullptr;
  };
  struct Trouble;  // A request to a sound store never has one.

  void Advance(Instant now, Actions& actions);
  bool AwaitsFirstAnswer(Instant now, Actions& actions);
  bool IsTroubled(Instant now) const;
  bool MayGoToFollower() const;
  bool IsShort() const;
  bool MayHedge(Instant now) const;
  bool IsStranded(Instant now) const;
  HedgeBudget* BudgetThatAllows(Instant now) const;
  StoreId BestPath() const { return may_detour_ ? store_->treatment().path() : 0; }
  void WatchStore(Instant now, Actions& actions);
  void WatchFollowers(Instant now);
  Situation Assess(const Treatment& treatment, Instant now);
  void CarryOut(const Verdict& verdict, const Situation& situation, Instant now, Actions& actions);
  void Wait(Instant until, Instant now, Actions& actions);
  void Ask(Instant now, Actions& actions);
  void Send(Instant now, Actions& actions);
  void Enter(Stage stage);
  void Answer(const Action& answer, Actions& actions);
  void Intervene(const Action& answer, Actions& actions);
  void Record(Reason reason, StoreId to_store) const;
  void Observe(Instant now, Actions& actions);
  Attempt* FindAttempt(StoreId follower) const;
  Trouble& trouble();
  void WakeBy(Instant when) { wake_at_ = std::min(wake_at_, when); }
  bool is_steered() const { return store_->treatment().enforced || is_shadow_; }

  StoreContext* store_;
  const Command* command_;
  RequestFacts facts_;
  Instant deadline_;
  Instant arrived_at_;
  Instant sent_at_;  // Or when it arrived, if it is unsent.
  Instant wake_at_ = kNever;
  std::unique_ptr<Trouble> trouble_;
  StoreId path_ = 0;  // The neighbour that it was sent through.
  Stage stage_ = Stage::kUnsent;
  std::optional<Outcome> outcome_;
  bool settled_ = false;
  bool may_detour_;
  bool timed_ = false;  // It has been counted as late or on time.
  bool excused_ = false;
  bool hedging_ended_ = false;  // Unless it is stranded.
  bool is_trickle_ = false;     // It tries a slow store, so its hedge is free.
  bool has_copy_ = true;
  bool may_send_ = true;
  bool answered_ = false;  // So the store's reply is dropped.
  bool is_shadow_ = false;
};

}  // namespace sidecar
