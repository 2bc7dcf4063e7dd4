// The request machine, event by event.
#include "routing/request/request.h"

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include <deque>

namespace sidecar {
namespace {

constexpr Treatment kSound{.hedged = true, .serves_as_follower = true, .has_room = true};
constexpr Treatment kTimedStore{.hedged = true, .late_after = {20ms, 100ms}};
constexpr Treatment kSuspectStore{.doubted = true};
constexpr Treatment kHalfDeadStore{.doubted = true, .abandoned = true, .reads_at_followers = true};
constexpr Treatment kDownStore{.doubted = true, .abandoned = true, .unreachable = true};

// Store 1 leads region 7, and stores 2 and 3 follow it.
class RequestTest : public testing::Test, Reports {
 protected:
  RequestTest() {
    for (StoreId id = 1; id <= 3; ++id) stores_.emplace_back(worker_, id).SetTreatment(kSound);
  }

  void Treat(StoreId store, const Treatment& treatment) {
    stores_[store - 1].SetTreatment(treatment);
  }

  std::string Arrive(std::string_view method, uint64_t time_limit_ms = 0,
                     bool short_timeout = false) {
    const Command& command = *FindCommand(method);
    request_ =
        std::make_unique<Request>(stores_[0], command,
                                  RequestFacts{.route = {.region = 7},
                                               .time_limit_ms = time_limit_ms,
                                               .for_leader = for_leader_,
                                               .follower_may_serve = command.timestamp_field != 0,
                                               .at_latest = at_latest_,
                                               .short_timeout = short_timeout},
                                  kNever, now_);
    return Follow(request_->OnArrived(request_->wants_copy(), now_));
  }

  std::string Busy() {
    return Follow(request_->OnReply(Reply{ReplyKind::kBusyNoWait}, true, now_));
  }
  std::string Served() { return Follow(request_->OnReply(Reply(), true, now_)); }
  std::string Lost(bool unprocessed) {
    return Follow(request_->OnPathLost(true, unprocessed, now_));
  }
  std::string FollowerServes(StoreId store) {
    return Follow(request_->OnFollowerReply(store, ReplyKind::kServed, now_));
  }
  std::string Proved(StoreId store, bool safe) {
    return Follow(request_->OnProof(store, safe, now_));
  }

  // Runs its timers, and answers its questions as the control thread does.
  std::string Wait(Duration length) {
    std::vector<std::string> done;
    for (const Instant end = now_ + length; now_ < end && !request_->answered();) {
      now_ += 1ms;
      const std::string next =
          Follow(request_->wake_at() <= now_ ? request_->OnTimer(now_) : Actions());
      if (!next.empty()) done.push_back(next);
    }
    return absl::StrJoin(done, ", ");
  }

  Instant now_{1h};
  Whereabouts region_{
      .neighbours = {{72, 2}, {73, 3}}, .leader_may_move = true, .sought_since = now_};
  bool for_leader_ = true;
  bool at_latest_ = false;
  bool control_runs_ = true;
  std::vector<std::string> recorded_;
  int timed_ = 0;
  std::unique_ptr<Request> request_;
  std::deque<StoreContext> stores_;

 private:
  // All but questions and nudges, as text.
  std::string Follow(Actions actions) {
    constexpr std::array kNames = {"send", "follower", "prove",     "",
                                   "",     "observe",  "reply",     "follower's reply",
                                   "loss", "hint",     "not found", "fail"};
    std::vector<std::string> texts;
    do {
      for (const Action& action : actions) {
        if (action.kind == Action::Kind::kAskForLeader) asked_at_ = now_;
        std::string text = kNames.at(static_cast<size_t>(action.kind));
        if (action.peer.store != 0) text += " " + std::to_string(action.peer.store);
        if (!text.empty()) texts.push_back(text);
      }
      actions.clear();
      if (asked_at_ != kNever && control_runs_ && !request_->answered() &&
          (request_->question().known != region_ || now_ >= asked_at_ + kLongestAnswerDelay)) {
        asked_at_ = kNever;
        actions = request_->OnWhereabouts(region_, now_);
      }
    } while (!actions.empty());
    return absl::StrJoin(texts, ", ");
  }

  void Report(StoreId /*store*/, const Evidence& /*evidence*/) override {}
  void ReportLatency(StoreId /*store*/, const LatencySample& /*sample*/) override { ++timed_; }
  void ReportSlowScore(StoreId /*store*/, uint64_t /*score*/) override {}
  void ReportLeaderLeft() override {}
  void ReportDenial(RegionId /*region*/, StoreId /*store*/) override {}
  void Record(const Intervention& intervention) override {
    recorded_.emplace_back(TextOf(intervention.reason).code);
  }
  void TearDown() override { request_.reset(); }

  Instant asked_at_ = kNever;
  std::atomic<size_t> held_{0};
  WorkerContext worker_{*this, held_};
};

TEST_F(RequestTest, AFollowersAnswerIsUsedOnlyOnceItIsProved) {
  Treat(1, kHalfDeadStore);
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
  EXPECT_EQ(FollowerServes(2), "prove 2");
  EXPECT_EQ(Proved(2, false), "follower 3");
  EXPECT_EQ(FollowerServes(3), "prove 3");
  EXPECT_EQ(Proved(3, true), "follower's reply 3");
  EXPECT_THAT(recorded_, testing::ElementsAre("still_leads"));
}

TEST_F(RequestTest, EachRequestHasAtMostOneOutcome) {
  const auto outcome = [&] {
    const std::optional<Outcome> first = request_->TakeOutcome(now_);
    EXPECT_EQ(request_->TakeOutcomeOfEnd(true, now_), std::nullopt);
    return first;
  };
  const auto no_leader = [&] {
    Arrive("RawPut");
    request_->OnReply(Reply{ReplyKind::kNotLeader}, true, now_);
    return outcome();
  };
  for (const char* method : {"RawGet", "Coprocessor", "KvPessimisticLock"}) {
    Arrive(method);
    now_ += 2s;
    Served();
    EXPECT_EQ(outcome(), method[0] == 'R' ? std::optional(Outcome::kDelayed) : std::nullopt);
  }
  Arrive("RawPut", 100);
  now_ += 100ms;
  EXPECT_EQ(outcome(), Outcome::kAbandoned);

  Arrive("RawGet");
  request_->Excuse();
  now_ += 2s;
  Served();
  EXPECT_EQ(outcome(), std::nullopt) << "its client was not reading";

  EXPECT_EQ(no_leader(), std::nullopt) << "a transfer";
  stores_[0].Note(Signal::kTransportFailed, now_);
  EXPECT_EQ(no_leader(), Outcome::kFailed) << "a restart";
  now_ += kElectionWindow;
  EXPECT_EQ(no_leader(), std::nullopt);
}

TEST_F(RequestTest, AnAnswerThatWaitsForItsLeaderIsNotAskedOfAnotherFollower) {
  Treat(1, kHalfDeadStore);
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
  EXPECT_EQ(FollowerServes(2), "prove 2");
  EXPECT_EQ(Wait(900ms), "");
  EXPECT_EQ(Proved(2, true), "follower's reply 2");
}

TEST_F(RequestTest, AReadThatHangsAtTheFollowersIsHintedOnceTheLeaderMoves) {
  Treat(1, kHalfDeadStore);
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
  EXPECT_EQ(Wait(1s), "follower 3");
  region_.leader = Peer{72, 2};
  EXPECT_EQ(Wait(1ms), "hint 2");
}

TEST_F(RequestTest, AFollowerThatWasLateIsPassedOverNextTime) {
  Treat(1, kHalfDeadStore);
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
  EXPECT_EQ(Wait(250ms), "follower 3");
  FollowerServes(3);
  Proved(3, true);
  EXPECT_EQ(Arrive("KvGet"), "follower 3");
}

TEST_F(RequestTest, NoReadGoesToAStoreThatMayNotServeAsAFollower) {
  Treat(1, kHalfDeadStore);
  Treat(2, {});
  EXPECT_EQ(Arrive("KvGet"), "follower 3");
  Treat(3, {});
  EXPECT_EQ(Arrive("KvGet"), "send");
}

TEST_F(RequestTest, OneReadTriesTheStoreForEachTrial) {
  Treatment tried = kHalfDeadStore;
  tried.trials = 1;
  Treat(1, tried);
  EXPECT_EQ(Arrive("KvGet"), "send");
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
}

TEST_F(RequestTest, AThrottledWriteSaysNothingOfAStoresSpeed) {
  Treat(1, kTimedStore);
  EXPECT_EQ(Arrive("RawPut"), "send");
  EXPECT_EQ(Busy(), "reply");
  EXPECT_EQ(timed_, 0);
  EXPECT_EQ(Arrive("RawPut"), "send");
  EXPECT_EQ(Served(), "reply");
  EXPECT_EQ(timed_, 1);
}

TEST_F(RequestTest, ABusyReadThatItsClientCouldTakeToAFollowerIsHeldBriefly) {
  Treat(1, kHalfDeadStore);
  Treat(2, {});
  Treat(3, {});
  for (const auto& [method, limit] : {std::pair{"KvGet", 200ms}, {"RawGet", 2000ms}}) {
    EXPECT_EQ(Arrive(method), "send");
    EXPECT_EQ(Busy(), "");
    EXPECT_EQ(Wait(limit - 1ms), "");
    EXPECT_EQ(Wait(1ms), "reply");
  }
}

TEST_F(RequestTest, OnlyAReadWithAShortTimeoutIsLeftToTimeOut) {
  Treatment store = kDownStore;
  Treat(1, store);
  Arrive("KvGet", 1000);
  EXPECT_EQ(Wait(950ms), "fail");
  store.cut_off = true;
  Treat(1, store);
  EXPECT_EQ(Arrive("KvGet", 1000), "fail");
  for (const bool cut_off : {false, true}) {
    store.cut_off = cut_off;
    Treat(1, store);
    Arrive("KvGet", 1000, true);
    EXPECT_EQ(Wait(1999ms), "");
    EXPECT_EQ(Wait(1ms), "fail");
  }
}

TEST_F(RequestTest, ASentWriteIsFailedOnlyAtAStoreThatIsKnownToBeIll) {
  EXPECT_EQ(Arrive("KvCommit"), "send");
  region_.leader = Peer{72, 2};
  Treat(1, kSuspectStore);
  EXPECT_EQ(Wait(1s), "");
  Treatment ill = kHalfDeadStore;
  ill.since = now_;
  Treat(1, ill);
  EXPECT_EQ(Wait(1s), "fail");
  EXPECT_THAT(recorded_, testing::ElementsAre("moved_in_flight"));
}

TEST_F(RequestTest, OnlyAReadIsSentAgainAfterItsConnectionToASoundStoreBreaks) {
  Arrive("KvGet");
  EXPECT_EQ(Lost(false), "send");
  EXPECT_EQ(Lost(false), "fail");
  Arrive("RawPut");
  EXPECT_EQ(Lost(false), "loss");
  Arrive("RawPut");
  EXPECT_EQ(Lost(true), "fail");
}

TEST_F(RequestTest, AWriteGoesOnWhenTheControlThreadIsSilent) {
  Treat(1, kSuspectStore);
  control_runs_ = false;
  EXPECT_EQ(Arrive("KvCommit"), "");
  EXPECT_EQ(Wait(100ms), "send");
}

TEST_F(RequestTest, ARequestThatIsFailedByItsTimerIsCounted) {
  Arrive("RawPut", 1000);
  EXPECT_EQ(Wait(6min), "fail");
  EXPECT_THAT(recorded_, testing::ElementsAre("no_reply"));
}

TEST_F(RequestTest, ALateReadIsHedgedAndTheFirstGoodAnswerWins) {
  Treat(1, kTimedStore);
  EXPECT_EQ(Arrive("KvGet"), "send");
  EXPECT_EQ(Wait(19ms), "");
  EXPECT_EQ(Wait(1ms), "follower 2");
  EXPECT_EQ(Served(), "reply");
  EXPECT_THAT(recorded_, testing::IsEmpty());

  Arrive("KvGet");
  EXPECT_EQ(Wait(20ms), "follower 2");
  FollowerServes(2);
  EXPECT_EQ(Proved(2, true), "follower's reply 2");
  EXPECT_EQ(Served(), "");
  EXPECT_THAT(recorded_, testing::ElementsAre("late"));
}

TEST_F(RequestTest, NeitherARawReadNorAWriteNorAReadWithoutASpareFollowerIsHedged) {
  Treat(1, kTimedStore);
  for (const char* method : {"RawGet", "KvCommit"}) {
    Arrive(method);
    EXPECT_EQ(Wait(1s), "") << method;
  }
  for (const StoreId follower : {2U, 3U}) Treat(follower, {.serves_as_follower = true});
  Arrive("KvGet");
  EXPECT_EQ(Wait(1s), "");
}

TEST_F(RequestTest, HedgesThatLoseSoonStopAndThoseThatWinGoOn) {
  Treat(1, kTimedStore);
  const auto hedges = [&](bool win) {
    int count = 0;
    for (int read = 0; read < 40; ++read) {
      Arrive("KvGet");
      const std::string done = Wait(20ms);
      count += done.empty() ? 0 : 1;
      if (win && !done.empty()) Proved(done.back() - '0', true);
      Served();
    }
    return count;
  };
  EXPECT_EQ(hedges(true), 40);
  EXPECT_EQ(hedges(false), 6);
  Arrive("KvGet");
  EXPECT_EQ(Wait(299ms), "");
  EXPECT_THAT(Wait(100ms), testing::StartsWith("follower")) << "an overdue read has a reserve";
}

TEST_F(RequestTest, AScanIsLateOnlyBesideOtherScans) {
  Treat(1, kTimedStore);
  for (int scan = 0; scan < 20; ++scan) {
    Arrive("KvScan");
    EXPECT_EQ(Wait(400ms), "");
    Served();
  }
  Arrive("KvScan");
  EXPECT_EQ(Wait(799ms), "");
  EXPECT_EQ(Wait(1ms), "follower 2");
}

TEST_F(RequestTest, ReadsInsideASlowStoreThatHasStoppedReadingNeedNoBudget) {
  stores_[0].worker().point_hedges.Spend(1000);
  stores_[0].worker().overdue_hedges.Spend(1000);
  Treat(1, kTimedStore);
  EXPECT_EQ(Arrive("KvGet"), "send");
  EXPECT_EQ(Wait(500ms), "");
  Treatment slow = kTimedStore;
  slow.reads_at_followers = true;
  Treat(1, slow);
  EXPECT_EQ(Wait(100ms), "follower 2");
}

TEST_F(RequestTest, ASlowStoreGetsOnlyATrickleOfTheReadsThatFollowersCanTake) {
  Treatment slow = kTimedStore;
  slow.reads_at_followers = true;
  Treat(1, slow);
  EXPECT_EQ(Arrive("KvGet"), "send");
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
  EXPECT_EQ(Proved(2, false), "send");
  EXPECT_EQ(Arrive("KvGet"), "follower 3");
  EXPECT_EQ(Proved(3, false), "send");
  EXPECT_EQ(Arrive("KvGet"), "send") << "both followers have done worse than the store";
  EXPECT_EQ(Arrive("RawGet"), "send");
  now_ += 1min;
  EXPECT_EQ(Arrive("KvGet"), "send");
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
}

TEST_F(RequestTest, TheTrickleThinsWhileItIsLateAndFlowsWhileItIsOnTime) {
  Treatment slow = kTimedStore;
  slow.reads_at_followers = true;
  Treat(1, slow);
  Treat(3, {});
  const auto trickle_of = [&](int reads, Duration time) {
    int sent = 0;
    for (int read = 0; read < reads; ++read) {
      const bool stays = Arrive("KvGet") == "send";
      sent += stays ? 1 : 0;
      if (!stays) Proved(2, true);
      now_ += time;
      if (stays) Served();
    }
    return sent;
  };
  EXPECT_EQ(trickle_of(200, 50ms), 7) << "in 10 s";
  now_ += 4s;
  EXPECT_EQ(trickle_of(200, 1ms), 200);
}

TEST_F(RequestTest, ASlowStoreKeepsScansThatAreLongOrOfUnknownLength) {
  Treatment slow = kTimedStore;
  slow.reads_at_followers = true;
  Treat(1, slow);
  for (const auto& [method, length, next] :
       {std::tuple{"KvScan", 100ms, "follower 2"}, {"Coprocessor", 5000ms, "send"}}) {
    for (int scan = 0; scan < 20; ++scan) {
      ASSERT_EQ(Arrive(method), "send");
      now_ += length;
      Served();
    }
    EXPECT_EQ(Arrive(method), next);
  }
}

TEST_F(RequestTest, AReadInANeighbourGoesDirectlyWhenTheDetourEnds) {
  Treat(1, {.via = 3});
  EXPECT_EQ(Arrive("RawGet"), "send 3");
  Treat(1, {});
  EXPECT_EQ(Wait(1s), "send");
}

TEST_F(RequestTest, AUnaryRawWriteTakesNoDetourThatCouldOutlastItsDeadline) {
  Treat(1, {.via = 3});
  for (const auto& [patience, via] : {std::pair{2s, 0U}, {3s, 3U}}) {
    Request write(stores_[0], *FindCommand("RawPut"), {}, now_ + patience, now_, false);
    EXPECT_EQ(write.OnArrived(false, now_).at(0).peer.store, via);
  }
}

TEST_F(RequestTest, AReplicaReadIsAnsweredThoughSteeringEndsWhileItIsAway) {
  for_leader_ = false;
  Treat(1, kHalfDeadStore);
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
  Treat(1, {.enforced = false, .unreachable = true});
  EXPECT_EQ(Proved(2, false), "fail");
}

TEST_F(RequestTest, APointGetIsMovedOnlyFromALeaderThatGuardsIt) {
  at_latest_ = true;
  Treatment store = kHalfDeadStore;
  Treat(1, store);
  EXPECT_EQ(Arrive("KvGet"), "send");
  store.guards_latest = true;
  Treat(1, store);
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
  EXPECT_EQ(FollowerServes(2), "prove 2");
}

TEST_F(RequestTest, AClientsOwnReplicaReadIsMovedWithoutAProofOrAHint) {
  for_leader_ = false;
  region_.leader = Peer{73, 3};
  Treat(1, kHalfDeadStore);
  EXPECT_EQ(Arrive("KvGet"), "follower 2");
  EXPECT_EQ(FollowerServes(2), "follower's reply 2");
  EXPECT_THAT(recorded_, testing::ElementsAre("ill_replica"));
}

TEST_F(RequestTest, ADetourTakesOpenReadsAlongButNoWriteThatWasSent) {
  for (const auto& [method, next] :
       {std::pair{"RawGet", "send 3"}, {"RawPut", ""}, {"KvCommit", ""}}) {
    Treat(1, {});
    EXPECT_EQ(Arrive(method), "send");
    Treat(1, {.via = 3});
    EXPECT_EQ(Wait(10s), next) << method;
    EXPECT_EQ(Arrive(method), "send 3");
  }
  Treat(1, {.enforced = false, .via = 3});
  EXPECT_EQ(Arrive("RawPut"), "send");
}

TEST(FollowerRecord, ClosesWhileTheFollowerAnswersNothingButForATrial) {
  FollowerRecord record;
  record.OnAsked(Instant(10s));
  record.OnAsked(Instant(10900ms));
  EXPECT_TRUE(record.MayBeAsked(Instant(10999ms)));
  EXPECT_FALSE(record.MayBeAsked(Instant(11s)));
  EXPECT_TRUE(record.MayBeAsked(Instant(12900ms)));
  record.OnAsked(Instant(12900ms));
  EXPECT_FALSE(record.MayBeAsked(Instant(12901ms)));
  record.OnAnswered(1ms, Instant(12901ms));
  EXPECT_TRUE(record.MayBeAsked(Instant(12902ms)));
}

}  // namespace
}  // namespace sidecar
