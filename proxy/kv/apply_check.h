// Asks a region's follower and its leader what WithheldAnswers needs to know.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <vector>

#include "proto/ids.h"
#include "proxy/relay/side_call.h"
#include "routing/request/round_pacer.h"
#include "routing/request/withheld_answers.h"

namespace sidecar {

class StoreService;
class ApplyCheck;

// What the checks at one leading store have in common, on one worker.
struct ApplyChecks {
  absl::flat_hash_map<PeerId, std::weak_ptr<ApplyCheck>> by_follower;
  // The debug service does not check whom a call was meant for, so each connection is asked once.
  uint64_t identified_connection = 0;
  bool api_v2 = false;
  ApplyLag lag;
  RoundPacer pacer;
};

// Its waiters own it together.
class ApplyCheck : public std::enable_shared_from_this<ApplyCheck> {
 public:
  using OnDone = absl::AnyInvocable<void(bool safe)>;

  // `at_follower` names the follower's peer.
  static std::shared_ptr<ApplyCheck> For(StoreService& leader, StoreService& follower,
                                         const Route& at_follower);

  ApplyCheck(StoreService& leader, StoreService& follower, const Route& at_follower)
      : leader_(leader), follower_(follower), at_follower_(at_follower) {}
  ApplyCheck(ApplyCheck&&) = delete;
  ~ApplyCheck();

  // For an answer that has just come. `on_done` is never called from here.
  WithheldAnswers::Id Await(OnDone on_done);
  void Cancel(WithheldAnswers::Id id);

 private:
  using OnResponse = absl::AnyInvocable<void(std::string_view)>;

  void Plan();
  void StartRound();
  void AskWhomItFollows();
  void Ask(StoreService& store, std::string_view path, std::string_view request,
           OnResponse on_response);
  void EndRound();
  Loop& loop() const;

  StoreService& leader_;
  StoreService& follower_;
  Route at_follower_;
  WithheldAnswers answers_;
  absl::flat_hash_map<WithheldAnswers::Id, OnDone> waiters_;

  // The round that is under way.
  std::vector<std::unique_ptr<SideCall>> calls_;
  size_t unanswered_ = 0;
  uint64_t leader_connection_ = 0;
  bool switched_api_ = false;
  WithheldAnswers::Findings findings_;

  Deferred plan_{loop(), [this] { Plan(); }};
  Timer timer_{loop(), [this] { calls_.empty() ? Plan() : EndRound(); }};
};

}  // namespace sidecar
