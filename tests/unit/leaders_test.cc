// The store monitor and the search for leaders, in orders of events that the simulation rarely has.
#include <gmock/gmock.h>

#include "routing/leaders/leader_questions.h"

namespace sidecar {
namespace {

class MockOrders : public StoreChecks, public LeaderLookups {
 public:
  MOCK_METHOD(void, Probe, (StoreId, const ProbeOrder&), (override));
  MOCK_METHOD(void, Ping, (StoreId, StoreId), (override));
  MOCK_METHOD(void, PingLink, (StoreId, StoreId), (override));
  MOCK_METHOD(void, ListEvictions, (), (override));
  MOCK_METHOD(void, MoveLeader, (RegionId, StoreId, StoreId), (override));
  MOCK_METHOD(void, OnStoreChanged, (StoreId, const StoreStatus&), (override));
  MOCK_METHOD(void, AskPd, (RegionId), (override));
  MOCK_METHOD(void, ScanPd, (RegionId), (override));
  MOCK_METHOD(void, AskReplica, (const Route&), (override));
  MOCK_METHOD(void, Answer, (Ticket, const Whereabouts&), (override));
};

// Store 1 is down, and leads region 7.
class LeadersTest : public testing::Test {
 protected:
  void SetUp() override {
    ON_CALL(orders_, Answer).WillByDefault(testing::SaveArg<1>(&answer_));
    for (StoreId store = 1; store <= 3; ++store) stores_.Watch(store, "8.5.0", now_);
    EXPECT_EQ(stores_.StatusOf(2).state, StoreState::kNotJudged);
    Wake();
    for (StoreId store = 1; store <= 3; ++store)
      stores_.OnProbeResult(store, 0, ProbeOutcome::kAnswered, now_);
    PdSays({.id = 7, .replicas = {.voters = {{71, 1}, {72, 2}, {73, 3}}}});
    Refuses(1);
  }

  void PdSays(const RegionReport& region) { leaders_.OnPdAnswerOverheard({&region, 1}, now_); }

  void Wake(Duration later = {}) {
    stores_.Wake(now_ += later);
    leaders_.Wake(now_);
  }

  void Refuses(StoreId store) {
    stores_.OnEvidence(store, {Signal::kTransportFailed, now_}, now_);
    Wake();
    stores_.OnProbeResult(store, 0, ProbeOutcome::kUnreachable, now_);
    ASSERT_EQ(stores_.StatusOf(store).state, StoreState::kDown);
  }

  Whereabouts Ask(StoreId store = 1, RegionId region = 7) {
    leaders_.Ask(++ticket_, {store, region}, now_);
    return answer_;
  }

  Instant now_;
  Ticket ticket_ = 0;
  Whereabouts answer_;
  testing::NiceMock<MockOrders> orders_;
  StoreMonitor stores_{orders_, 1};
  LeaderQuestions leaders_{stores_, orders_, 1};
};

TEST_F(LeadersTest, TwoIllStoresShareARegionsSearch) {
  stores_.OnEvidence(2, {Signal::kReadBusy, now_}, now_);
  const Whereabouts first = Ask(1);
  for (const StoreId store : {2U, 1U}) {
    now_ += 1ms;
    EXPECT_EQ(Ask(store).sought_since, first.sought_since);
  }
}

TEST_F(LeadersTest, AStoreIsDownWhenItsDetourFailsWhileItsLinkIsCut) {
  const auto check_link = [&](PingOutcome through) {
    Wake(1s);
    Wake(100ms);
    stores_.OnLinkPing(1, 2, through, now_);
    stores_.OnLinkPing(1, 0, PingOutcome::kUnanswered, now_ += 900ms);
  };
  check_link(PingOutcome::kAnswered);
  ASSERT_EQ(stores_.TreatmentOf(1).path(), 2U);
  check_link(PingOutcome::kFailed);
  EXPECT_EQ(stores_.TreatmentOf(1).path(), 0U);
  EXPECT_TRUE(stores_.TreatmentOf(1).unreachable);
}

TEST_F(LeadersTest, LookupsThatWerePlannedAreDroppedOnceTheStoreServesAgain) {
  Ask();
  stores_.OnEvidence(1, {Signal::kReadServed, now_}, now_);
  EXPECT_CALL(orders_, AskReplica).Times(0);
  Wake();
}

TEST_F(LeadersTest, AStoreThatComesBackBusyIsLeftToCatchUp) {
  Wake(1s);
  stores_.OnProbeResult(1, 0, ProbeOutcome::kRejected, now_);
  ASSERT_EQ(stores_.StatusOf(1).state, StoreState::kHalfDead);
  EXPECT_FALSE(stores_.TreatmentOf(1).reads_at_followers);
  EXPECT_FALSE(stores_.TreatmentOf(1).hedged);
  Wake(30s);
  EXPECT_TRUE(stores_.TreatmentOf(1).reads_at_followers);
}

TEST_F(LeadersTest, AStoreThatHasLatelyBeenBusyHasNoRoomForOthersReads) {
  stores_.OnEvidence(2, {Signal::kReadBusy, now_}, now_);
  stores_.OnEvidence(2, {Signal::kReadServed, now_}, now_);
  ASSERT_EQ(stores_.StatusOf(2).state, StoreState::kHealthy);
  EXPECT_FALSE(stores_.TreatmentOf(2).has_room);
  Wake(kBusyMemory);
  EXPECT_TRUE(stores_.TreatmentOf(2).has_room);
}

TEST_F(LeadersTest, ADoubtAboutTheFollowersEndsNoHoldButALostQuorumDoes) {
  for (const StoreId store : {2U, 3U}) stores_.OnEvidence(store, {Signal::kReadBusy, now_}, now_);
  EXPECT_TRUE(Ask().leader_may_move);
  stores_.OnEvidence(2, {Signal::kReadServed, now_}, now_);
  Refuses(2);
  EXPECT_FALSE(Ask().leader_may_move);
}

TEST_F(LeadersTest, VotersThatAreLongDownCountTowardsTheQuorum) {
  RegionReport region{.id = 7,
                      .replicas = {.voters = {{71, 1}, {72, 2}, {73, 3}}, .lost_voters = 2}};
  PdSays(region);
  EXPECT_FALSE(Ask().leader_may_move);
  region.replicas.lost_voters = 1;
  region.replicas.witnesses = 1;
  PdSays(region);
  EXPECT_TRUE(Ask().leader_may_move);
}

TEST_F(LeadersTest, ADenialCountsHoweverManyOthersWaitBeforeIt) {
  RegionReport region{.id = 7, .replicas = {.voters = {{71, 1}, {72, 2}, {73, 3}}}};
  for (const auto& [leader, others] :
       {std::pair{Peer{72, 2}, size_t{0}}, {Peer{73, 3}, 2 * Denials::kMostListed}}) {
    region.leader = leader;
    PdSays(region);
    EXPECT_EQ(Ask().leader, leader);
    for (size_t other = 0; other < others; ++other) leaders_.ReportDenial(100 + other, 2);
    leaders_.ReportDenial(7, leader.store);
    EXPECT_EQ(Ask().leader, std::nullopt);
    PdSays(region);
    EXPECT_EQ(Ask().leader, std::nullopt);
  }
}

TEST_F(LeadersTest, OpenQuestionsAreBoundedAndEndByThemselves) {
  const Whereabouts known = Ask();
  for (size_t asked = 0; asked <= kMaxOpenQuestions; ++asked)
    leaders_.Ask(++ticket_, {1, 7, known}, now_);
  EXPECT_EQ(leaders_.size(), kMaxOpenQuestions);
  EXPECT_FALSE(answer_.leader_may_move);
  for (now_ += kLongestAnswerDelay; leaders_.next_wake() <= now_;) leaders_.Wake(now_);
  EXPECT_EQ(leaders_.size(), 0U);
}

TEST_F(LeadersTest, BothFollowersOfASilentStoreAreWokenThoughNobodyWaits) {
  PdSays({.id = 8, .replicas = {.voters = {{84, 4}, {82, 2}, {83, 3}}}});
  stores_.Watch(4, "8.5.0", now_);
  stores_.OnEvidence(4, {Signal::kOverdue, now_}, now_);
  Wake();
  Wake(kProbeOverdue);

  std::vector<Route> asked;
  ON_CALL(orders_, AskReplica).WillByDefault([&](const Route& route) { asked.push_back(route); });
  Ask(4, 8);
  for (size_t answered = 0; Wake(), answered < asked.size(); ++answered) {
    leaders_.OnReplicaLookup(Route(asked[answered]), {ProbeOutcome::kAnswered, Peer{84, 4}}, now_);
  }
  ASSERT_EQ(asked.size(), 2U);
  EXPECT_EQ(asked[0].peer.store + asked[1].peer.store, 2U + 3U);
}

TEST_F(LeadersTest, AStoreWhoseQueueIsTooLongForProbesGetsATrial) {
  Wake(1s);
  stores_.OnProbeResult(1, 0, ProbeOutcome::kQueueIsLong, now_);
  ASSERT_EQ(stores_.StatusOf(1).state, StoreState::kHalfDead);
  EXPECT_EQ(stores_.TreatmentOf(1).trials, 1U);
}

TEST_F(LeadersTest, AStoreWhoseVersionIsUnsoundServesAsNoFollower) {
  for (const auto& [version, sound] :
       {std::pair{"v7.5.4", false}, {"v7.5.5", true}, {"8.3.0-alpha", false}, {"", false}}) {
    stores_.Watch(2, version, now_);
    EXPECT_EQ(stores_.TreatmentOf(2).serves_as_follower, sound) << version;
  }
}

TEST_F(LeadersTest, AStoreBehindACutLinkIsProbedWithoutAPauseWhileNoDetourIsAllowed) {
  stores_.SetCures({.detours = false}, now_);
  Duration timeout{};
  ON_CALL(orders_, Probe(1, testing::_)).WillByDefault([&](StoreId, const ProbeOrder& order) {
    timeout = order.timeout;
  });
  Wake(100ms);
  stores_.OnLinkPing(1, 0, PingOutcome::kUnanswered, now_);
  Wake();
  stores_.OnLinkPing(1, 2, PingOutcome::kAnswered, now_);
  EXPECT_TRUE(stores_.TreatmentOf(1).cut_off);
  EXPECT_EQ(stores_.TreatmentOf(1).via, 0U);
  Wake(kProbeOverdue);
  stores_.OnProbeResult(1, 0, ProbeOutcome::kUnanswered, now_);
  Wake();
  EXPECT_EQ(timeout, 1s);
}

TEST_F(LeadersTest, AnEvictedStoresNewLeadersAreLearnedBeforeAnyoneAsks) {
  RegionReport region{
      .id = 9, .replicas = {.voters = {{94, 4}, {92, 2}, {93, 3}}}, .leader = Peer{94, 4}};
  stores_.Watch(4, "8.5.0", now_);
  PdSays(region);
  EXPECT_CALL(orders_, ListEvictions);
  stores_.OnLeaderLeft(now_);
  Wake();
  stores_.OnEvictions(std::array<StoreId, 1>{4}, now_);
  EXPECT_FALSE(stores_.TreatmentOf(4).has_room);

  EXPECT_CALL(orders_, ScanPd(9));
  leaders_.OnEvicted(4);
  region.leader = Peer{92, 2};
  leaders_.OnPdScan({&region, 1}, now_);
  leaders_.OnEvicted(4);  // It leads nothing that is known.
  EXPECT_EQ(Ask(4, 9).leader, region.leader);
}

TEST_F(LeadersTest, AHighSlowScoreIsAnAdvisoryThatLapses) {
  stores_.OnSlowScore(2, 80, now_);
  EXPECT_EQ(stores_.StatusOf(2).slowness, Slowness::kWrites);
  EXPECT_FALSE(stores_.TreatmentOf(2).doubted);
  EXPECT_FALSE(stores_.TreatmentOf(2).has_room);
  Wake(1min);
  EXPECT_EQ(stores_.StatusOf(2).state, StoreState::kHealthy);
}

}  // namespace
}  // namespace sidecar
