#include <gmock/gmock.h>

#include "proxy/pd/member_answers.h"
#include "proxy/pd/region_answers.h"
#include "tests/unit/fields.h"

namespace sidecar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string Header() { return BytesField(1, VarintField(1, 42)); }

TEST(MemberAnswers, NoRealAddressSurvivesAndUnknownFieldsDo) {
  const std::string member = BytesField(1, "pd") + BytesField(3, "http://real:2380") +
                             BytesField(4, "http://real:2379") + BytesField(7, "v8.5.0");
  const std::string answer = Header() + BytesField(2, member) + BytesField(2, member) +
                             BytesField(3, member) + BytesField(4, member) +
                             BytesField(5, BytesField(1, "dc") + BytesField(2, member)) +
                             BytesField(99, "future");
  const std::string rewritten = RewriteMembers(answer, "http://local:1").value();
  EXPECT_THAT(rewritten,
              testing::AllOf(Not(HasSubstr("real")), HasSubstr("v8.5.0"), HasSubstr("future")));
  const MembersAnswer members = ParseMembers(rewritten).value();
  EXPECT_THAT(members.members, ElementsAre(Address{"local", 1}));
  EXPECT_EQ(members.leader_url, "http://local:1");
}

TEST(MemberAnswers, OnlyRoutersAreHidden) {
  const std::string other = BytesField(2, BytesField(1, "/ms/42/tso/registry/a"));
  const std::string router = BytesField(2, BytesField(1, "/ms/42/router/registry/a"));
  EXPECT_EQ(HideRouters(router + other + VarintField(4, 2)).value(), other + VarintField(4, 1));
}

TEST(RegionAnswers, VotersThatCanLeadAreKeptWithLaggardsLast) {
  const auto peer = [](uint64_t store, const std::string& more = "") {
    return VarintField(1, store * 10) + VarintField(2, store) + more;
  };
  const std::string region = VarintField(1, 7) + BytesField(5, peer(1)) + BytesField(5, peer(2)) +
                             BytesField(5, peer(3)) + BytesField(5, peer(4, VarintField(3, 1))) +
                             BytesField(5, peer(5, VarintField(4, 1)));
  const std::string answer = Header() + BytesField(2, region) +
                             BytesField(5, BytesField(1, peer(3))) + BytesField(6, peer(1));
  const Replicas replicas =
      ParseRegions(RegionAnswer::kOne, answer, 42).value().regions.at(0).replicas;
  EXPECT_THAT(replicas.voters, ElementsAre(Peer{20, 2}, Peer{10, 1}));
  EXPECT_EQ(replicas.lagging, 1U);
  EXPECT_FALSE(ParseRegions(RegionAnswer::kOne, answer, 43).ok());
}

class PdLocatorTest : public testing::Test {
 protected:
  using Failure = PdLocator::Failure;

  static Address Member(uint16_t number) { return {"pd", number}; }

  uint16_t Asked() {
    now_ = std::max(now_, locator_.next_wake());
    return locator_.Wake(now_).value_or(Address()).port;
  }

  void Names(uint16_t leader) {
    MembersAnswer answer{42, {Member(1), Member(2), Member(3)}};
    if (leader != 0)
      answer = {42, answer.members, Member(leader), "http://" + Member(leader).ToString()};
    locator_.OnAnswer(answer, now_);
  }

  void IsIsolated() {
    locator_.OnAnswer(
        {.cluster = 42, .members = {Member(1), Member(2), Member(3)}, .isolated = true}, now_);
  }

  void SetUp() override {
    ASSERT_EQ(Asked(), 2);
    Names(1);
    ASSERT_EQ(Asked(), 1);
    Names(1);
    ASSERT_EQ(locator_.route(), PdRoute{Member(1)});
  }

  Instant now_;
  PdLocator locator_{{Member(2)}, 1};
};

TEST_F(PdLocatorTest, AHandoverAbandonsNobody) {
  EXPECT_EQ(Asked(), 1);
  Names(3);
  EXPECT_EQ(Asked(), 3);
  Names(3);
  EXPECT_EQ(locator_.route(), PdRoute{Member(3)});
}

TEST_F(PdLocatorTest, ASlowLeaderIsKeptUntilItLooksCutOff) {
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(locator_.route(), PdRoute{Member(1)});
    EXPECT_EQ(Asked(), 1);
    locator_.OnFailure(Failure::kMayPass, now_);
    EXPECT_EQ(Asked(), 2);
    Names(1);
  }
  EXPECT_EQ(locator_.route(), (PdRoute{Member(2), "http://pd:1", 1}));
}

TEST_F(PdLocatorTest, OneBrokenConnectionCostsTheLeaderNothing) {
  EXPECT_EQ(Asked(), 1);
  locator_.OnFailure(Failure::kUnreachable, now_);
  EXPECT_EQ(Asked(), 2);
  Names(1);
  EXPECT_EQ(Asked(), 1);
  Names(1);
  EXPECT_EQ(locator_.route(), PdRoute{Member(1)});
}

TEST_F(PdLocatorTest, ALeaderThatCannotBeDialledAgainIsLeftInTheSameRound) {
  EXPECT_EQ(Asked(), 1);
  locator_.OnFailure(Failure::kUnreachable, now_);
  EXPECT_EQ(Asked(), 2);
  Names(1);
  EXPECT_EQ(Asked(), 1);
  locator_.OnFailure(Failure::kUnreachable, now_);
  EXPECT_FALSE(locator_.mid_round());
  EXPECT_EQ(locator_.route(), (PdRoute{Member(2), "http://pd:1", 1}));
}

TEST_F(PdLocatorTest, AnIsolatedMemberIsKeptUntilAnotherKnowsBetter) {
  EXPECT_EQ(Asked(), 1);
  IsIsolated();
  EXPECT_EQ(Asked(), 2);
  IsIsolated();
  EXPECT_EQ(Asked(), 3);
  locator_.OnFailure(Failure::kUnreachable, now_);
  EXPECT_FALSE(locator_.mid_round() || locator_.all_failed());
  EXPECT_EQ(locator_.route(), PdRoute{Member(1)});

  EXPECT_EQ(Asked(), 1);
  IsIsolated();
  EXPECT_EQ(Asked(), 2);
  Names(3);
  EXPECT_EQ(Asked(), 3);
  Names(3);
  EXPECT_EQ(locator_.route(), (PdRoute{Member(3), "", 1}));
}

TEST_F(PdLocatorTest, AnotherClustersPdIsLeftAtOnce) {
  EXPECT_EQ(Asked(), 1);
  locator_.OnFailure(Failure::kOtherCluster, now_);
  EXPECT_FALSE(locator_.route().known());
}

TEST_F(PdLocatorTest, WithoutALeaderItAsksOnceASecondHoweverHurried) {
  int lookups = 0;
  for (const Instant end = now_ + 30s; now_ < end; ++lookups) {
    locator_.Hurry(now_);
    Asked();
    Names(0);
  }
  EXPECT_LE(lookups, 35);
}

TEST_F(PdLocatorTest, WithoutAQuorumItAsksNoMoreOftenUntilThereIsNews) {
  int lookups = 0;
  for (const Instant end = now_ + 30s; now_ < end || locator_.mid_round(); ++lookups) {
    locator_.Hurry(now_);
    Asked();
    IsIsolated();
  }
  EXPECT_LE(lookups, 35);
  locator_.OnOverheard({42, {}, Member(3), "http://pd:3"}, now_);
  EXPECT_LE(locator_.next_wake(), now_);
}

}  // namespace
}  // namespace sidecar
