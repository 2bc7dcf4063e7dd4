// What may go to a follower, and when its answer may go to the client.
#include <gmock/gmock.h>

#include "proto/versions.h"
#include "routing/request/round_pacer.h"
#include "routing/request/withheld_answers.h"

namespace sidecar {
namespace {

TEST(Versions, OnlyThoseWithTheFixHaveSoundFollowerReads) {
  for (const char* version : {"6.5.12", "v7.5.5", "7.5.6-alpha", "8.1.2", "8.5.0", "v8.5.0+build.7",
                              "8.5.1-rc", "9.0.0-beta.1", "10.0.0"}) {
    EXPECT_TRUE(HasSoundFollowerReads(version)) << version;
  }
  for (const char* version :
       {"5.4.13", "6.1.12", "6.5.11", "6.6.12",      "7.1.6",  "v7.5.4",         "7.5.5-alpha",
        "8.0.2",  "8.1.1",  "8.2.2",  "8.3.0-alpha", "8.4.0",  "8.5.0-alpha",    "",
        "None",   "8.5",    "8.5.0x", "8.5.0.1",     "-9.0.0", "99999999999.0.0"}) {
    EXPECT_FALSE(HasSoundFollowerReads(version)) << version;
  }
}

TEST(RoundPacer, OnlyARegionThatIsBusyAtABusyLeaderWaits) {
  RoundPacer pacer;
  const Instant now{1h};
  int begun = 0;
  while (pacer.Admit(1, now) == now) ++begun;
  EXPECT_EQ(begun, 200);
  EXPECT_EQ(pacer.Admit(1, now), now + 50ms);
  EXPECT_EQ(pacer.Admit(2, now), now);
}

class WithheldAnswersTest : public testing::Test {
 protected:
  // "1 safe, 2 dropped", for the answers that the round settles.
  std::string EndRound(const WithheldAnswers::Findings& findings) {
    answers_.EndRound(findings, lag_, now_);
    std::string told;
    while (const auto outcome = answers_.TakeOutcome()) {
      told += (told.empty() ? "" : ", ") + std::to_string(outcome->id) +
              (outcome->safe ? " safe" : " dropped");
    }
    return told;
  }

  Instant now_;
  ApplyLag lag_;
  WithheldAnswers answers_;
};

TEST_F(WithheldAnswersTest, OneRoundServesAllThatCameBeforeItAndNoOther) {
  answers_.Add(now_);
  answers_.Add(now_);
  EXPECT_TRUE(answers_.StartRound());
  answers_.Add(now_);
  EXPECT_EQ(answers_.next_round(), kNever);
  EXPECT_EQ(EndRound({true, 40, 40}), "1 safe, 2 safe");

  EXPECT_LE(answers_.next_round(), now_);
  EXPECT_TRUE(answers_.StartRound());
  EXPECT_EQ(EndRound({true, 41, 42}), "3 safe");
  EXPECT_EQ(answers_.next_round(), kNever);
}

TEST_F(WithheldAnswersTest, AnAnswerWaitsForTheLeaderAndNotForLaterWrites) {
  answers_.Add(now_);
  answers_.StartRound();
  EXPECT_EQ(EndRound({true, 40, 39}), "");
  EXPECT_GT(answers_.next_round(), now_);
  EXPECT_FALSE(answers_.StartRound());
  EXPECT_EQ(EndRound({.leader_applied = 39}), "");

  answers_.Add(now_);
  EXPECT_TRUE(answers_.StartRound());
  EXPECT_EQ(EndRound({true, 50, 40}), "1 safe");
}

TEST_F(WithheldAnswersTest, AnAnswerIsDroppedIfAnyPartOfTheProofIsMissing) {
  for (const auto& findings :
       std::to_array<WithheldAnswers::Findings>({{false, 40, 40}, {true, 0, 40}, {true, 40, 0}})) {
    const WithheldAnswers::Id id = answers_.Add(now_);
    answers_.StartRound();
    EXPECT_EQ(EndRound(findings), std::to_string(id) + " dropped");
  }
}

TEST_F(WithheldAnswersTest, ALeaderThatIsKnownToLagIsAskedAboutTwiceAndItsRecoveryIsFollowed) {
  const auto looks_for = [&](Duration lag) {
    answers_.Add(now_);
    const Instant caught_up = now_ + lag;
    int looks = 0;
    for (std::string told; told.empty(); ++looks) {
      now_ = std::max(now_, answers_.next_round());
      answers_.StartRound();
      told = EndRound({true, 40, now_ >= caught_up ? 40U : 39U});
    }
    return looks;
  };
  EXPECT_GE(looks_for(200ms), 9);
  int looks = 0;
  for (int answer = 0; answer < 100; ++answer) looks += looks_for(200ms);
  EXPECT_LE(looks, 250);
  for (int answer = 0; answer < 25; ++answer) looks_for(1ms);
  EXPECT_LE(lag_.Expected(now_), 2ms);
}

TEST_F(WithheldAnswersTest, ALeaderThatStaysBehindIsAskedAFewDozenTimes) {
  answers_.Add(now_);
  int rounds = 0;
  std::string told;
  for (; told.empty(); ++rounds) {
    now_ = std::max(now_, answers_.next_round());
    answers_.StartRound();
    told = EndRound({true, 40, 39});
  }
  EXPECT_EQ(told, "1 dropped");
  EXPECT_GE(now_, Instant(WithheldAnswers::kPatience));
  EXPECT_LE(rounds, 32);
}

}  // namespace
}  // namespace sidecar
