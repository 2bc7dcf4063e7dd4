// What is called slow or overloaded, and when a link is called bad.
#include <gtest/gtest.h>

#include "health/latencies.h"
#include "health/link_watch.h"
#include "health/store_monitor.h"

namespace sidecar {
namespace {

class LatenciesTest : public testing::Test {
 protected:
  // Each store answers one read in each slot, and takes so long.
  void Run(Duration length, std::array<Duration, 3> times) {
    for (const Instant end = now_ + length; now_ < end; now_ += kLatencySlot) {
      for (StoreId store = 1; store <= times.size(); ++store) {
        const Duration limit = Of(store).late_after;
        const Duration time = times.at(store - 1);
        latencies_.Add(store, {Gauge::kRead, 1, limit > 0s && time >= limit ? 1U : 0U, time}, now_);
      }
      latencies_.Wake(now_);
    }
  }

  Latencies::Finding Of(StoreId store) const { return latencies_.FindingsOf(store)[0]; }

  Instant now_;
  Latencies latencies_;
};

TEST_F(LatenciesTest, AStoreThatFallsBehindItsPastAndItsPeersIsSlowUntilItRecovers) {
  Run(5s, {1ms, 1ms, 1ms});
  Run(1s, {50ms, 1ms, 1ms});
  EXPECT_TRUE(Of(1).slow);
  Run(1h, {50ms, 1ms, 1ms});
  EXPECT_TRUE(Of(1).slow);
  Run(4s, {1ms, 1ms, 1ms});
  EXPECT_FALSE(Of(1).slow);
}

TEST_F(LatenciesTest, OnePauseIsNoIllness) {
  Run(5s, {1ms, 1ms, 1ms});
  Run(400ms, {400ms, 1ms, 1ms});
  EXPECT_FALSE(Of(1).slow);
}

TEST_F(LatenciesTest, AStoreInAFarZoneIsNotSlowAndNeitherIsOneThatStillBeatsItsPeers) {
  Run(1min, {1ms, 80ms, 80ms});
  Run(5s, {60ms, 80ms, 80ms});
  for (StoreId store = 1; store <= 3; ++store) EXPECT_FALSE(Of(store).late) << store;
}

TEST_F(LatenciesTest, WhenAllAreLateNoneIsSlowAndTheNewTimesBecomeUsual) {
  Run(5s, {1ms, 1ms, 1ms});
  Run(2s, {50ms, 50ms, 50ms});
  EXPECT_TRUE(latencies_.overloaded());
  EXPECT_FALSE(Of(1).slow);
  Run(2min, {50ms, 50ms, 50ms});
  EXPECT_FALSE(latencies_.overloaded());
}

TEST_F(LatenciesTest, PeersThatStumbleDoNotExcuseAStoreThatIsAlwaysLate) {
  Run(5s, {1ms, 1ms, 1ms});
  Run(2s, {50ms, 1ms, 1ms});
  Run(600ms, {50ms, 50ms, 50ms});
  EXPECT_TRUE(Of(1).slow);
  EXPECT_FALSE(Of(2).slow);
  EXPECT_FALSE(latencies_.overloaded());
}

TEST_F(LatenciesTest, TheEndOfAnOverloadLeavesNoStoreSlow) {
  Run(5s, {1ms, 1ms, 1ms});
  Run(2s, {50ms, 50ms, 50ms});
  Run(600ms, {50ms, 1ms, 1ms});
  for (int slot = 0; slot < 40; ++slot) {
    Run(kLatencySlot, {1ms, 1ms, 1ms});
    ASSERT_FALSE(Of(1).slow) << slot;
  }
}

TEST_F(LatenciesTest, AVerdictLapsesWithoutTraffic) {
  Run(5s, {1ms, 1ms, 1ms});
  Run(1s, {50ms, 1ms, 1ms});
  latencies_.Wake(latencies_.next_wake());
  latencies_.Wake(now_ + 30s);
  EXPECT_FALSE(Of(1).slow);
  EXPECT_EQ(latencies_.next_wake(), kNever);
}

class OverloadTest : public testing::Test, StoreChecks {
 protected:
  OverloadTest() {
    for (StoreId store = 1; store <= 3; ++store) stores_.Watch(store, "8.5.0", now_);
  }

  void Serve(StoreId store, Duration time) { Serve(store, time, now_); }

  void Serve(StoreId store, Duration time, Instant when) {
    LastReads last_reads;
    last_reads.point_read_time = time;
    last_reads.by_pool.at(ReadClass().pool()) = when;
    stores_.OnLatency(store, {.last_reads = last_reads}, now_);
  }

  StoreState After(Duration delay, StoreId store, Signal signal, const ReadClass& read_class = {}) {
    now_ += delay;
    stores_.OnEvidence(store, {signal, now_, {.read_class = read_class}}, now_);
    stores_.Wake(now_);
    return stores_.StatusOf(store).state;
  }

  Instant now_;
  StoreMonitor stores_{*this, 1};
  int probes_ = 0;

 private:
  void Probe(StoreId /*store*/, const ProbeOrder& /*order*/) override { ++probes_; }
  void Ping(StoreId /*store*/, StoreId /*via*/) override {}
  void PingLink(StoreId /*store*/, StoreId /*via*/) override {}
  void ListEvictions() override {}
  void OnStoreChanged(StoreId /*store*/, const StoreStatus& /*previous*/) override {}
};

TEST_F(OverloadTest, AStoreWhoseLongQueueMovesIsNeitherDoubtedNorProbedUntilItStops) {
  for (StoreId store = 1; store <= 3; ++store) Serve(store, 400ms);
  EXPECT_EQ(After(1s, 1, Signal::kReadBusy), StoreState::kHealthy);
  EXPECT_EQ(After(500ms, 1, Signal::kOverdue), StoreState::kHealthy);
  EXPECT_EQ(probes_, 0);
  EXPECT_EQ(After(500ms, 1, Signal::kReadBusy), StoreState::kSuspect);
}

TEST_F(OverloadTest, NeitherAnotherPoolsReadNorAnOldOneExcusesAStore) {
  Serve(1, 400ms);
  EXPECT_EQ(After(10ms, 1, Signal::kReadBusy, {.coprocessor = true}), StoreState::kSuspect);
  Serve(2, 400ms, now_ - 1min);
  EXPECT_EQ(After(10ms, 2, Signal::kReadBusy), StoreState::kSuspect);
}

TEST_F(OverloadTest, AProbeThatAMovingQueueRejectsSaysNothing) {
  stores_.Wake(now_);
  Serve(1, 400ms);
  for (const StoreId store : {1, 2}) stores_.OnProbeResult(store, 0, ProbeOutcome::kRejected, now_);
  EXPECT_EQ(stores_.StatusOf(1).state, StoreState::kHealthy);
  EXPECT_EQ(stores_.StatusOf(2).state, StoreState::kSuspect);
}

TEST_F(OverloadTest, ShortQueuesExcuseAStoreOnlyWhenMostAreFull) {
  for (StoreId store = 1; store <= 3; ++store) Serve(store, 1ms);
  EXPECT_EQ(After(100ms, 1, Signal::kReadBusy), StoreState::kSuspect);
  EXPECT_EQ(After(100ms, 2, Signal::kReadBusy), StoreState::kSuspect);
  EXPECT_EQ(After(100ms, 3, Signal::kReadBusy), StoreState::kHealthy);
  EXPECT_EQ(After(5s, 3, Signal::kReadBusy), StoreState::kSuspect);
}

class LinkWatchTest : public testing::Test {
 protected:
  // A ping takes so long by each way, and goes unanswered if that is the timeout.
  void Run(Duration length, Duration direct, Duration through) {
    for (const Instant end = now_ + length; now_ < end; now_ += 1ms) {
      if (now_ == direct_ends_)
        link_.OnDirect(direct_answered_ ? PingOutcome::kAnswered : PingOutcome::kUnanswered, now_);
      if (now_ == through_ends_) link_.OnThrough(2, through_answered_, now_);
      const LinkWatch::Ping ping = link_.Wake(now_);
      pings_ += ping == LinkWatch::Ping::kNone ? 0 : 1;
      if (ping == LinkWatch::Ping::kDirect)
        std::tie(direct_ends_, direct_answered_) =
            std::pair(now_ + direct, direct < kLinkPingTimeout);
      if (ping == LinkWatch::Ping::kThroughNeighbour)
        std::tie(through_ends_, through_answered_) =
            std::pair(now_ + through, through < kLinkPingTimeout);
    }
  }

  LinkWatch link_;
  int pings_ = 0;
  Instant now_;

 private:
  Instant direct_ends_ = kNever;
  Instant through_ends_ = kNever;
  bool direct_answered_ = false;
  bool through_answered_ = false;
};

TEST_F(LinkWatchTest, NothingIsSentWithoutADoubt) {
  Run(1min, 300ms, 2ms);
  EXPECT_EQ(pings_, 0);
}

TEST_F(LinkWatchTest, ASlowLinkIsLeftAndTakenAgainOnceItHasStayedGood) {
  link_.SetDoubt(LinkWatch::Doubt::kSlow);
  Run(700ms, 300ms, 2ms);
  EXPECT_EQ(link_.neighbour(), 2U);
  EXPECT_FALSE(link_.cut());
  link_.SetDoubt(LinkWatch::Doubt::kNone);
  Run(5s, 1ms, 2ms);
  EXPECT_TRUE(link_.bad());
  Run(2s, 1ms, 2ms);
  EXPECT_FALSE(link_.bad());
}

TEST_F(LinkWatchTest, AGoodLinkCostsOnePingUnlessItHasLostPackets) {
  link_.SetDoubt(LinkWatch::Doubt::kSlow);
  Run(900ms, 1ms, 2ms);
  EXPECT_EQ(pings_, 1);
  link_.SetDoubt(LinkWatch::Doubt::kLossy);
  Run(900ms, 1ms, 2ms);
  EXPECT_EQ(pings_, 13);
}

TEST_F(LinkWatchTest, ACutLinkIsOneNoMoreWhenTheStoreDies) {
  link_.SetDoubt(LinkWatch::Doubt::kOutOfReach);
  Run(1100ms, kLinkPingTimeout, 2ms);
  EXPECT_TRUE(link_.cut());
  Run(3s, kLinkPingTimeout, kLinkPingTimeout);
  EXPECT_FALSE(link_.bad());
  pings_ = 0;
  Run(5min, kLinkPingTimeout, kLinkPingTimeout);
  EXPECT_LE(pings_, 30);
}

TEST_F(LinkWatchTest, ADoubtOnADetourIsCheckedAtOnceThoughARoundIsUnderWay) {
  link_.SetDoubt(LinkWatch::Doubt::kOutOfReach);
  Run(1100ms, kLinkPingTimeout, 2ms);
  link_.SetDoubt(LinkWatch::Doubt::kNone);
  Run(100ms, kLinkPingTimeout, 2ms);
  ASSERT_TRUE(link_.cut());
  link_.SetDoubt(LinkWatch::Doubt::kOutOfReach);
  ASSERT_EQ(link_.Wake(now_), LinkWatch::Ping::kThroughNeighbour);
  link_.OnThrough(2, false, now_);
  EXPECT_FALSE(link_.cut());
}

TEST_F(LinkWatchTest, AStoreThatIsFarOrPausedIsAsSlowByEitherWay) {
  link_.SetDoubt(LinkWatch::Doubt::kSlow);
  Run(1min, 100ms, 101ms);
  Run(1min, 900ms, 850ms);
  Run(1min, kLinkPingTimeout, 990ms);
  EXPECT_FALSE(link_.bad());
  EXPECT_TRUE(link_.checked());
}

}  // namespace
}  // namespace sidecar
