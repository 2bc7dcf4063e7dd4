// Orders of events that the policy simulation's short delays rarely produce.
#include "routing/router.h"

#include <gmock/gmock.h>

namespace sidecar {
namespace {

class MockEffects : public Effects {
 public:
  MOCK_METHOD(void, Probe, (StoreId, const ProbeOrder&), (override));
  MOCK_METHOD(void, Ping, (StoreId), (override));
  MOCK_METHOD(void, ProbeThrough, (StoreId, StoreId), (override));
  MOCK_METHOD(void, AskPd, (RegionId), (override));
  MOCK_METHOD(void, ScanPd, (RegionId), (override));
  MOCK_METHOD(void, AskReplica, (const Route&), (override));
  MOCK_METHOD(void, Tell, (Ticket, const Question&, const Verdict&), (override));
  MOCK_METHOD(void, StoreChanged, (StoreId, StoreState), (override));
};

// Store 1 is down, and leads the one region.
class RouterTest : public testing::Test {
 protected:
  void SetUp() override {
    for (StoreId store = 1; store <= 3; ++store) router_.WatchStore(store, "8.5.0", now_);
    const RegionReport region{.id = 7, .replicas = {.voters = {{71, 1}, {72, 2}, {73, 3}}}};
    router_.OnPdAnswerOverheard({&region, 1}, now_);
    Refuses(1);
  }

  void Refuses(StoreId store) {
    router_.OnEvidence(store, {Signal::kTransportFailed, now_}, now_);
    router_.Wake(now_);
    router_.OnProbeResult(store, ProbeOutcome::kUnreachable, now_);
    ASSERT_EQ(router_.StatusOf(store).state, StoreState::kDown);
  }

  void ReadAfter(Duration delay) {
    now_ += delay;
    router_.Ask(++ticket_, {.store = 1, .region = 7, .command = FindCommand("RawGet")}, now_);
  }

  bool AsksANeighbourAfter(Duration delay) {
    bool asked = false;
    ON_CALL(effects_, ProbeThrough).WillByDefault(testing::Assign(&asked, true));
    ReadAfter(delay);
    ON_CALL(effects_, ProbeThrough).WillByDefault(testing::Return());
    return asked;
  }

  Instant now_;
  Ticket ticket_ = 0;
  testing::NiceMock<MockEffects> effects_;
  Router router_{effects_, 1};
};

TEST_F(RouterTest, AWakingStoreHasTimeToAnswerBeforeItsLinkIsCalledCut) {
  EXPECT_TRUE(AsksANeighbourAfter(0s));
  now_ += 900ms;
  router_.OnNeighbourResult(1, true, now_);
  EXPECT_FALSE(AsksANeighbourAfter(kProbeOverdue - 1ms));
  EXPECT_TRUE(AsksANeighbourAfter(1ms));
  EXPECT_FALSE(router_.StatusOf(1).cut_off);
  router_.OnNeighbourResult(1, true, now_);
  EXPECT_TRUE(router_.StatusOf(1).cut_off);
}

TEST_F(RouterTest, ALinkThatRefusesIsCalledCutSooner) {
  EXPECT_TRUE(AsksANeighbourAfter(0s));
  router_.OnNeighbourResult(1, true, now_);
  router_.Wake(now_);
  router_.OnProbeResult(1, ProbeOutcome::kUnreachable, now_);
  EXPECT_TRUE(AsksANeighbourAfter(100ms));
}

TEST_F(RouterTest, ADoubtAboutTheFollowersEndsNoHoldButALostQuorumDoes) {
  using testing::_;
  for (const StoreId store : {2U, 3U}) router_.OnEvidence(store, {Signal::kReadBusy, now_}, now_);
  EXPECT_CALL(effects_, Tell(1, _, testing::Field(&Verdict::action, Action::kHold)));
  ReadAfter(0s);

  router_.OnEvidence(2, {Signal::kReadServed, now_}, now_);
  Refuses(2);
  EXPECT_CALL(effects_, Tell(1, _, testing::Field(&Verdict::action, Action::kFail)));
  router_.Wake(now_ + 1s);
}

TEST_F(RouterTest, BothFollowersOfASilentStoreAreWokenThoughNobodyWaits) {
  const RegionReport region{.id = 8, .replicas = {.voters = {{84, 4}, {82, 2}, {83, 3}}}};
  router_.OnPdAnswerOverheard({&region, 1}, now_);
  router_.WatchStore(4, "8.5.0", now_);
  router_.OnEvidence(4, {Signal::kOverdue, now_}, now_);
  router_.Wake(now_);
  router_.Wake(now_ += kProbeOverdue);

  std::vector<Route> asked;
  ON_CALL(effects_, AskReplica).WillByDefault([&](const Route& route) { asked.push_back(route); });
  router_.Ask(
      1, {.store = 4, .region = 8, .command = FindCommand("RawPut"), .stage = Stage::kStuck}, now_);
  for (size_t answered = 0; router_.Wake(now_), answered < asked.size(); ++answered) {
    router_.OnReplicaLookup(Route(asked[answered]), {ProbeOutcome::kAnswered, Peer{84, 4}}, now_);
  }
  ASSERT_EQ(asked.size(), 2U);
  EXPECT_EQ(asked[0].peer.store + asked[1].peer.store, 2U + 3U);
}

TEST_F(RouterTest, OneReadTriesAStoreWhoseQueueIsTooLongForProbes) {
  router_.Wake(now_ += 1s);
  router_.OnProbeResult(1, ProbeOutcome::kQueueIsLong, now_);
  ASSERT_EQ(router_.StatusOf(1).state, StoreState::kHalfDead);
  for (const Action action : {Action::kForward, Action::kFollowerRead, Action::kFollowerRead}) {
    EXPECT_CALL(effects_, Tell(++ticket_, testing::_, testing::Field(&Verdict::action, action)));
    router_.Ask(ticket_,
                {.store = 1,
                 .region = 7,
                 .command = FindCommand("KvGet"),
                 .sendable = true,
                 .follower_may_serve = true},
                now_);
  }
}

TEST_F(RouterTest, NoReadGoesToAFollowerWhoseVersionIsUnsound) {
  router_.Wake(now_ += 1s);
  router_.OnProbeResult(1, ProbeOutcome::kRejected, now_);
  const auto verdict = [&] {
    Verdict told;
    ON_CALL(effects_, Tell).WillByDefault(testing::SaveArg<2>(&told));
    router_.Ask(++ticket_,
                {.store = 1,
                 .region = 7,
                 .command = FindCommand("KvGet"),
                 .sendable = true,
                 .follower_may_serve = true},
                now_);
    return told;
  };
  router_.WatchStore(2, "v7.5.4", now_);
  router_.WatchStore(3, "8.3.0-alpha", now_);
  EXPECT_EQ(verdict().action, Action::kForward);
  router_.WatchStore(2, "v7.5.5", now_);
  EXPECT_EQ(verdict().peer.store, 2U);
  router_.WatchStore(2, "", now_);
  router_.WatchStore(3, "8.5.0", now_);
  EXPECT_EQ(verdict().peer.store, 3U);
}

TEST_F(RouterTest, AStoreBehindACutLinkIsProbedWithoutAPause) {
  for (int sighting = 0; sighting < 2; ++sighting) router_.OnNeighbourResult(1, true, now_);
  Duration timeout{};
  ON_CALL(effects_, Probe(1, testing::_)).WillByDefault([&](StoreId, const ProbeOrder& order) {
    timeout = order.timeout;
  });
  router_.Wake(now_);
  router_.Wake(now_ += kProbeOverdue);
  router_.OnProbeResult(1, ProbeOutcome::kUnanswered, now_);
  router_.Wake(now_);
  EXPECT_EQ(timeout, 1s);
}

}  // namespace
}  // namespace sidecar
