#include "health/store_health.h"

#include <gtest/gtest.h>

namespace sidecar {
namespace {

using enum StoreState;
using enum ProbeOutcome;
using Check = StoreHealth::Check;

class StoreHealthTest : public testing::Test {
 protected:
  void See(Signal signal) { health_.OnEvidence({signal, now_}, now_); }

  void See(Signal signal, const ReadClass& read_class) {
    health_.OnEvidence({signal, now_, {{.region = 7}, read_class}}, now_);
  }

  void LetAProbeAndItsPingGoOverdue() {
    EXPECT_EQ(Wake(), Check::kProbe);
    EXPECT_EQ(Wake(), Check::kPing);
    EXPECT_EQ(Wake(), Check::kNone);
  }

  Check Wake() {
    now_ = std::max(now_, health_.next_wake());
    return health_.Wake(now_);
  }

  StoreState Probe(ProbeOutcome outcome) {
    EXPECT_EQ(Wake(), Check::kProbe);
    health_.OnProbeResult(outcome, now_);
    return health_.state();
  }

  void ProbeUntil(StoreState state, ProbeOutcome outcome) {
    for (int i = 0; i < 1000 && health_.state() != state; ++i) Probe(outcome);
    ASSERT_EQ(health_.state(), state);
  }

  Instant now_;
  Jitter jitter_{1};
  StoreHealth health_{now_, jitter_};
};

TEST_F(StoreHealthTest, TrafficOnlyRaisesADoubtAndProbesSettleIt) {
  for (int i = 0; i < 100; ++i) See(Signal::kReadBusy);
  EXPECT_EQ(health_.state(), kSuspect);
  EXPECT_EQ(Probe(kRejected), kSuspect);
  EXPECT_EQ(Probe(kRejected), kSuspect);
  EXPECT_EQ(Probe(kRejected), kHalfDead);
}

TEST_F(StoreHealthTest, OneServedReadClearsASuspect) {
  See(Signal::kReadBusy);
  EXPECT_EQ(Probe(kRejected), kSuspect);
  See(Signal::kReadServed);
  EXPECT_EQ(health_.state(), kHealthy);
}

TEST_F(StoreHealthTest, AReplyFromBeforeTheDoubtClearsNothing) {
  const Instant earlier = std::exchange(now_, now_ + 1s);
  See(Signal::kReadBusy);
  health_.OnEvidence({Signal::kReadServed, earlier}, now_);
  EXPECT_EQ(health_.state(), kSuspect);
}

TEST_F(StoreHealthTest, AProbeFromBeforeTheDoubtClearsNothing) {
  EXPECT_EQ(Wake(), Check::kProbe);
  now_ += 1ms;
  See(Signal::kTransportFailed);
  health_.OnProbeResult(kAnswered, now_);
  EXPECT_EQ(health_.state(), kSuspect);
  EXPECT_EQ(health_.next_wake(), now_);
  EXPECT_EQ(Probe(kUnreachable), kDown);
}

TEST_F(StoreHealthTest, AnOverdueProbeClearsItsOwnDoubt) {
  EXPECT_EQ(Wake(), Check::kProbe);
  EXPECT_EQ(Wake(), Check::kPing);
  health_.OnProbeResult(kAnswered, now_);
  EXPECT_EQ(health_.state(), kHealthy);
}

TEST_F(StoreHealthTest, AStoreIsNotHalfDeadWhileItsQueueDrains) {
  const Instant earlier = std::exchange(now_, now_ + 1s);
  See(Signal::kReadBusy);
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(Probe(kRejected), kSuspect);
    health_.OnEvidence({Signal::kReadServed, earlier}, now_);
  }
  ProbeUntil(kHalfDead, kRejected);
}

TEST_F(StoreHealthTest, ARefusalIsConfirmedByAProbe) {
  See(Signal::kTransportFailed);
  EXPECT_EQ(Probe(kUnreachable), kDown);
}

TEST_F(StoreHealthTest, AProbeThatWasNotSentNeitherCondemnsNorClears) {
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Probe(kNotSent), kHealthy);
  ProbeUntil(kDown, kUnreachable);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Probe(kNotSent), kDown);
}

TEST_F(StoreHealthTest, APingTellsAHungReadFromSilenceAndClearsNobody) {
  EXPECT_EQ(Wake(), Check::kProbe);
  EXPECT_EQ(Wake(), Check::kPing);
  health_.OnPingResult(true, now_);
  Wake();
  EXPECT_EQ(health_.state(), kHalfDead);
  health_.OnProbeResult(kUnanswered, now_);

  LetAProbeAndItsPingGoOverdue();
  health_.OnPingResult(false, now_);
  Wake();
  EXPECT_EQ(health_.state(), kDown);
}

TEST_F(StoreHealthTest, AStoreThatPausesAgainAndAgainIsNeverCondemned) {
  for (int pause = 0; pause < 20; ++pause) {
    See(Signal::kOverdue);
    LetAProbeAndItsPingGoOverdue();
    now_ += 2s;
    EXPECT_EQ(health_.Wake(now_), Check::kNone);
    EXPECT_EQ(health_.state(), kSuspect);
    EXPECT_TRUE(health_.silent());
    health_.OnPingResult(true, now_);
    health_.Wake(now_ += 100ms);
    health_.OnProbeResult(kLeads, now_);
    EXPECT_EQ(health_.state(), kHealthy);
    EXPECT_FALSE(health_.silent());
  }
}

TEST_F(StoreHealthTest, ASilentStoreIsDownOnceAConnectionFailsToo) {
  LetAProbeAndItsPingGoOverdue();
  See(Signal::kTransportFailed);
  health_.Wake(now_);
  EXPECT_EQ(health_.state(), kDown);
}

TEST_F(StoreHealthTest, AnInconclusiveProbeEndsOnlyADoubtAboutTheConnection) {
  See(Signal::kReadBusy);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Probe(kInconclusive), kSuspect);
  ProbeUntil(kHalfDead, kRejected);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Probe(kInconclusive), kHalfDead);
  ProbeUntil(kDown, kUnreachable);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(Probe(kInconclusive), kProbation);
}

TEST_F(StoreHealthTest, OnlyThePoolInDoubtCanClearItself) {
  for (const ReadClass& stuck :
       {ReadClass{.coprocessor = true}, {.priority = 2}, {.group_priority = 16}}) {
    now_ += 1min;
    See(Signal::kReadBusy, stuck);
    for (int i = 0; i < 20; ++i) {
      See(Signal::kReadServed, {});
      See(Signal::kOverdue, {});
      EXPECT_EQ(health_.probe_order().target.read_class, stuck);
      EXPECT_FALSE(IsServing(Probe(kRejected)));
    }
    EXPECT_EQ(health_.state(), kHalfDead);
    See(Signal::kReadServed, stuck);
    EXPECT_EQ(health_.state(), kProbation);
    ProbeUntil(kHealthy, kLeads);
  }
}

TEST_F(StoreHealthTest, ASharedPoolThatServesOtherReadsIsOnlyOverloaded) {
  See(Signal::kReadBusy, {.coprocessor = true});
  See(Signal::kReadServed, {});
  EXPECT_EQ(Probe(kQueueIsLong), kHealthy);
}

TEST_F(StoreHealthTest, OnlyAProbeWithoutTheRefusedGroupCondemns) {
  const auto group_of_rejected_probe = [&] {
    EXPECT_EQ(Wake(), Check::kProbe);
    const ReadClass probed = health_.probe_order().target.read_class;
    EXPECT_EQ(probed.group_priority, 1);
    health_.OnProbeResult(kRejected, now_);
    return std::string(probed.group.view());
  };
  const ReadClass reports{.group_priority = 1, .group = GroupName("reports")};
  See(Signal::kReadBusy, reports);
  for (const std::string_view group : {"reports", "", "reports", ""}) {
    EXPECT_EQ(health_.state(), kSuspect);
    EXPECT_EQ(group_of_rejected_probe(), group);
  }
  EXPECT_EQ(health_.state(), kHalfDead);

  See(Signal::kReadServed, reports);
  See(Signal::kReadBusy, reports);
  EXPECT_EQ(group_of_rejected_probe(), "reports");
  EXPECT_EQ(Probe(kLeads), kProbation) << "throttling is no relapse";
}

TEST_F(StoreHealthTest, AStoreThatServesAnyPoolIsNotSilent) {
  LetAProbeAndItsPingGoOverdue();
  See(Signal::kReadServed, {.coprocessor = true});
  health_.OnPingResult(false, now_);
  Wake();
  EXPECT_EQ(health_.state(), kHealthy);
}

TEST_F(StoreHealthTest, OnlyAProbeThatLooksIntoLateRequestsJoinsALongQueue) {
  const auto next_may_queue = [&](ProbeOutcome outcome) {
    EXPECT_EQ(Wake(), Check::kProbe);
    const bool may_queue = health_.probe_order().may_queue;
    health_.OnProbeResult(outcome, now_);
    return may_queue;
  };
  EXPECT_FALSE(next_may_queue(kQueueIsLong));
  EXPECT_EQ(health_.state(), kHealthy);
  See(Signal::kOverdue);
  EXPECT_TRUE(next_may_queue(kLeads));
  See(Signal::kReadBusy);
  for (int i = 0; i < 5; ++i) EXPECT_FALSE(next_may_queue(kQueueIsLong));
  EXPECT_EQ(health_.state(), kHalfDead);
}

TEST_F(StoreHealthTest, ALongProbationTakesFewProbes) {
  for (int relapse = 0; relapse < 4; ++relapse) {
    ProbeUntil(kHalfDead, kRejected);
    Probe(kAnswered);
  }
  const Instant began = now_;
  int probes = 0;
  while (probes < 100 && Probe(kAnswered) != kHealthy) ++probes;
  EXPECT_LE(probes, 6);
  EXPECT_LE(now_ - began, 10s) << "it is 8 s long";
}

TEST_F(StoreHealthTest, AStoreThatWorksOffABacklogIsProbedSeldom) {
  ProbeUntil(kHalfDead, kRejected);
  EXPECT_EQ(Wake(), Check::kProbe);
  health_.OnProbeResult(kAnswered, now_ += 4s);
  EXPECT_LT(health_.next_wake(), now_ + 1s) << "that probe waited for the outage";
  EXPECT_EQ(Wake(), Check::kProbe);
  health_.OnProbeResult(kAnswered, now_ += 400ms);
  EXPECT_EQ(health_.state(), kProbation);
  EXPECT_GE(health_.next_wake(), now_ + 3s);
}

TEST_F(StoreHealthTest, ProbationGrowsWithEachRelapse) {
  const auto probation_after = [&](int relapses) {
    for (int i = 0; i <= relapses; ++i) {
      ProbeUntil(kHalfDead, kRejected);
      EXPECT_EQ(Probe(kAnswered), kProbation);
    }
    const Instant start = now_;
    ProbeUntil(kHealthy, kAnswered);
    return now_ - start;
  };
  const Duration first = probation_after(0);
  EXPECT_GT(probation_after(3), 4 * first);
  EXPECT_LT(probation_after(0), 2 * first) << "a full recovery is a clean slate";
}

}  // namespace
}  // namespace sidecar
