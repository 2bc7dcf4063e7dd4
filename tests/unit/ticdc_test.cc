#include <gmock/gmock.h>

#include "proto/feed_messages.h"
#include "proxy/cdc/scan_answers.h"
#include "routing/feeds/capture_registry.h"
#include "tests/unit/fields.h"

namespace sidecar {
namespace {

TEST(FeedRules, EachVersionGetsItsStyle) {
  for (const char* version : {"5.2.1", "v4.0.14", "", "None", "5.3"})
    EXPECT_TRUE(StyleOf(version, false).rerouted) << version;
  for (const char* version : {"5.3.0", "6.5.2", "v7.0.0-master"})
    EXPECT_EQ(StyleOf(version, false).most_unregistered, 15U) << version;
  for (const char* version : {"6.5.3", "7.1.0", "10.0.0"})
    EXPECT_GT(StyleOf(version, false).most_unregistered, 15U) << version;
  EXPECT_FALSE(StyleOf("", true).rerouted);
}

TEST(FeedMessages, ARequestIdAloneDeregisters) {
  EXPECT_EQ(InspectFeedRequest(VarintField(7, 3)).kind, FeedRequest::Kind::kDeregister);
  EXPECT_EQ(InspectFeedRequest(VarintField(2, 9) + VarintField(7, 3)).kind,
            FeedRequest::Kind::kRegister);
  EXPECT_EQ(InspectFeedRequest(VarintField(7, 3) + BytesField(10, "")).kind,
            FeedRequest::Kind::kOther);
}

TEST(MoveTable, OpensWithCompletionsAndWithTime) {
  MoveTable moves;
  const auto begin = [&] {
    return moves.Begin(1, {.most_unregistered = 1, .most_uninitialized = 2}, {.region = 7}, {});
  };
  EXPECT_TRUE(begin());
  EXPECT_FALSE(begin());
  EXPECT_EQ(moves.Advance(7, MoveStep::kRegistered, {}), 1U);
  EXPECT_TRUE(begin());
  moves.GiveUp(Instant(10s));
  EXPECT_EQ(moves.size(), 1U) << "a scan is given longer than a registration";
  EXPECT_TRUE(begin());
  moves.Advance(7, MoveStep::kRegistered, {});
  EXPECT_FALSE(begin());
  moves.Advance(7, MoveStep::kEnded, {});
  EXPECT_TRUE(begin());
}

TEST(ScanAnswers, OnlyTheDeadLeaderOfAMovingRegionIsReplaced) {
  const auto peer = [](uint64_t store) {
    return VarintField(1, store * 10) + VarintField(2, store);
  };
  const std::string region = VarintField(1, 7) + BytesField(5, peer(1)) + BytesField(5, peer(2)) +
                             BytesField(5, peer(3)) + BytesField(3, "end");
  const auto led_by = [&](uint64_t store) {
    return BytesField(2, region) + BytesField(3, peer(store)) +
           BytesField(4, BytesField(1, region) + BytesField(2, peer(store)));
  };
  SharedFeeds feeds;
  ASSERT_TRUE(feeds.BeginMove(1, StyleOf("8.5.0", true), {7, 1, Peer{20, 2}}, [] {}));
  EXPECT_EQ(AgreeWithMoves(RegionAnswer::kScan, led_by(1), feeds).value(), led_by(2));
  EXPECT_EQ(AgreeWithMoves(RegionAnswer::kScan, led_by(3), feeds).value(), led_by(3));
  feeds.Advance(7, MoveStep::kEnded);
  EXPECT_EQ(AgreeWithMoves(RegionAnswer::kScan, led_by(1), feeds).value(), led_by(1));
}

TEST(CapturePrefix, OnlyTheTwoLayoutsHaveOne) {
  EXPECT_EQ(CapturePrefixOf("/tidb/cdc/capture/a"), "/tidb/cdc/capture/");
  EXPECT_EQ(CapturePrefixOf("/tidb/cdc/x/__cdc_meta__/capture/a"),
            "/tidb/cdc/x/__cdc_meta__/capture/");
  for (const char* key : {"/tidb/cdc/a", "/tidb/cdc/capture/", "/tidb/cdc/owner/a",
                          "/tidb/cdc/capture/a/b", "/tidb/cdc/x/y/__cdc_meta__/capture/a"}) {
    EXPECT_EQ(CapturePrefixOf(key), std::nullopt) << key;
  }
}

class CaptureRegistryTest : public testing::Test, public CaptureRegistry::Effects {
 protected:
  void List(Ticket /*ticket*/, std::string_view /*prefix*/) override {}
  void AskLeaseTime(Ticket /*ticket*/, LeaseId /*lease*/) override { order_ = "wait"; }
  void Remove(Ticket /*ticket*/, const Capture& /*ghost*/, Removal how) override {
    order_ = how == Removal::kRevoked ? "revoke" : "delete";
  }
  void Release(Ticket /*ticket*/) override { order_ = "release"; }
  void GhostIsGone(const Capture& /*ghost*/, Removal /*how*/) override { ++ghosts_; }

  // The old capture registers through the sidecar at time 0, and its successor arrives at 5 s.
  void Begin(GhostRule rule = GhostRule::kRevoke, bool through_here = true) {
    registry_.emplace(*this, rule);
    if (through_here) {
      registry_->leases().OnGranted(old_.lease, {});
      registry_->leases().OnRenewed(old_.lease, 10s, 1, {});
      registry_->Hold(1, old_, {});
      registry_->Wake({});
      registry_->OnListed(1, {}, 1, {});
    }
    registry_->Hold(2, {"/tidb/cdc/capture/new", old_.address, 2}, Instant(5s));
  }

  void AskInVain(Duration from = 4s, Duration to = 10s) {
    registry_->leases().SetEtcdReachable(false, Instant(2s));
    for (Duration at = from; at <= to; at += 500ms)
      registry_->leases().OnRenewalAsked(old_.lease, Instant(at));
  }

  std::string Look(Duration at, bool listed = true, LeaseTime time = {2, 0s}) {
    registry_->Wake(Instant(at));
    registry_->OnListed(2, std::span(&old_, listed ? 1 : 0), time.raft_term, Instant(at));
    time.asked_at = Instant(at);
    if (order_ == "wait") registry_->OnLeaseTime(2, old_.lease, time, Instant(at));
    if (order_ == "revoke" || order_ == "delete")
      registry_->OnRemoved(2, old_.key, std::nullopt, Instant(at));
    return order_;
  }

  Capture old_{"/tidb/cdc/capture/old", "127.0.0.1:8300", 1};
  std::optional<CaptureRegistry> registry_;
  std::string order_;
  int ghosts_ = 0;
};

TEST_F(CaptureRegistryTest, ALeaseThatMayBeRenewedElsewhereIsNotRevoked) {
  Begin();
  EXPECT_EQ(Look(20s), "wait") << "it fell silent while etcd worked";

  Begin();
  AskInVain(9s);
  EXPECT_EQ(Look(20s), "wait") << "it was away for two renewals";

  Begin();
  AskInVain(4s, 5s);
  EXPECT_EQ(Look(20s), "wait") << "it left before its deadline";

  Begin();
  AskInVain(4s, 9s);
  registry_->leases().SetEtcdReachable(true, Instant(9s));
  EXPECT_EQ(Look(20s), "wait") << "etcd was back before its holder had to give up";

  Begin();
  AskInVain();
  registry_->leases().SetEtcdReachable(true, Instant(12s));
  EXPECT_EQ(Look(20s), "revoke");
}

TEST_F(CaptureRegistryTest, ALeaseIsRevokedOnlyOnceItHasLapsed) {
  Begin();
  AskInVain();
  EXPECT_EQ(Look(11s), "wait");
  EXPECT_EQ(Look(11700ms, true, {1, 0s}), "wait") << "no new leader has extended it";
  EXPECT_EQ(Look(12s), "revoke");
  EXPECT_FALSE(registry_->leases().OnRenewalAsked(old_.lease, Instant(12s)));
  registry_->OnPutApplied(old_.key, Instant(1s));
  EXPECT_EQ(Look(13s, false), "release");
  EXPECT_EQ(ghosts_, 1);
}

TEST_F(CaptureRegistryTest, ALivingProcessWithTheSameAddressIsLeftAlone) {
  Begin();
  registry_->leases().OnRenewalAsked(old_.lease, Instant(6s));
  registry_->leases().OnRenewed(old_.lease, 10s, 1, Instant(6s));
  EXPECT_EQ(Look(7s), "release");
  EXPECT_EQ(ghosts_, 0);
}

TEST_F(CaptureRegistryTest, APutOfUnknownOutcomeCountsUntilItsLeaseIsGone) {
  Begin(GhostRule::kWait);
  EXPECT_EQ(Look(20s, false), "wait");
  EXPECT_EQ(Look(21s, false, {1, -1s}), "wait");
  EXPECT_EQ(Look(22s, false), "release");
}

TEST_F(CaptureRegistryTest, ADeleteJustifiesOnlyItself) {
  Begin();
  registry_->OnDeleteAsked(old_.key, Instant(5s));
  EXPECT_EQ(Look(6s), "delete");
}

TEST_F(CaptureRegistryTest, WithoutRecordsOnlyARenewalWithinOneTermShowsLife) {
  Begin(GhostRule::kRevoke, false);
  EXPECT_EQ(Look(60s, true, {1, 5s}), "wait");
  EXPECT_EQ(Look(61s, true, {2, 13s}), "wait");
  EXPECT_EQ(Look(62s, true, {2, 12s}), "wait");
  EXPECT_EQ(Look(69s, true, {2, 9s}), "wait");
  EXPECT_EQ(Look(70s), "release");
}

TEST_F(CaptureRegistryTest, ARegistrationPastTheLimitIsNotHeld) {
  registry_.emplace(*this, GhostRule::kRevoke);
  for (Ticket ticket = 1; ticket <= kMaxHeldCaptures; ++ticket) {
    ASSERT_TRUE(registry_->Hold(ticket, old_, {}));
  }
  EXPECT_FALSE(registry_->Hold(kMaxHeldCaptures + 1, old_, {}));
  registry_->Wake({});
  registry_->OnListed(1, {}, 1, {});
  EXPECT_TRUE(registry_->Hold(kMaxHeldCaptures + 1, old_, {}));
}

TEST_F(CaptureRegistryTest, AForgottenCaptureIsWaitedForAndNotRevoked) {
  Begin();
  for (Ticket other = 3; other < 3 + kMaxCaptures; ++other) {
    const std::string name = std::to_string(other);
    registry_->Hold(other, {"/tidb/cdc/capture/" + name, name, 3}, Instant(1s));
    registry_->Wake(Instant(1s));
    registry_->OnListed(other, {}, 1, Instant(1s));
  }
  EXPECT_EQ(registry_->Captures(Instant(1s)).size(), kMaxCaptures + 1) << "with the held one";
  EXPECT_EQ(Look(12s), "wait");
}

TEST(LeaseLedger, ALeasePastTheLimitIsNeverAGhostUntilThereIsRoom) {
  LeaseLedger ledger;
  const auto becomes_a_ghost = [&](size_t number, Instant at) {
    const auto lease = static_cast<LeaseId>(number);
    ledger.OnGranted(lease, at);
    EXPECT_TRUE(ledger.OnRenewalAsked(lease, at));
    ledger.OnRenewed(lease, 1s, 1, at);
    ledger.SetEtcdReachable(false, at);
    return ledger.IsGhost(lease, 2, at + 1min);
  };
  for (size_t lease = 1; lease <= kMaxLeases; ++lease) ASSERT_TRUE(becomes_a_ghost(lease, {}));
  EXPECT_FALSE(becomes_a_ghost(kMaxLeases + 1, {}));
  EXPECT_TRUE(becomes_a_ghost(kMaxLeases + 2, Instant(2h)));
}

}  // namespace
}  // namespace sidecar
