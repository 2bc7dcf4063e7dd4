#include "routing/ladder.h"

#include <gtest/gtest.h>

#include "routing/follower_gate.h"

namespace sidecar {
namespace {

Action ActionAt(Duration at, const Question& question, StoreState state, bool cut_off = false) {
  const Situation situation{
      .state = state, .cut_off = cut_off, .region = {.leader_may_move = true}};
  return Decide(question, situation, Instant(at)).action;
}

TEST(Ladder, ABusyReadThatItsClientCouldTakeToAFollowerIsHeldBriefly) {
  Question read{.command = FindCommand("KvGet"), .stage = Stage::kRejected};
  EXPECT_EQ(ActionAt(100ms, read, StoreState::kHalfDead), Action::kHold);
  EXPECT_EQ(ActionAt(200ms, read, StoreState::kHalfDead), Action::kPassOn);
  read.command = FindCommand("RawGet");
  EXPECT_EQ(ActionAt(1900ms, read, StoreState::kHalfDead), Action::kHold);
  EXPECT_EQ(ActionAt(2s, read, StoreState::kHalfDead), Action::kPassOn);
}

TEST(Ladder, OnlyAReadWithAShortTimeoutIsLeftToTimeOut) {
  Question read{.command = FindCommand("KvGet"), .deadline = Instant(1s)};
  EXPECT_EQ(ActionAt(950ms, read, StoreState::kDown), Action::kFail);
  EXPECT_EQ(ActionAt(0s, read, StoreState::kDown, true), Action::kFail);
  read.short_timeout = true;
  for (const bool cut_off : {false, true}) {
    EXPECT_EQ(ActionAt(1900ms, read, StoreState::kDown, cut_off), Action::kHold);
    EXPECT_EQ(ActionAt(2s, read, StoreState::kDown, cut_off), Action::kFail);
  }
}

TEST(Ladder, ASentWriteIsFailedOnlyAtAStoreThatIsKnownToBeIll) {
  const Question commit{.command = FindCommand("KvCommit"), .stage = Stage::kStuck};
  Situation moved{.state = StoreState::kSuspect, .region = {.leader = Peer{72, 2}}};
  EXPECT_EQ(Decide(commit, moved, {}).action, Action::kPassOn);
  moved.state = StoreState::kHalfDead;
  EXPECT_EQ(Decide(commit, moved, {}).action, Action::kFail);
}

TEST(Ladder, OnlyAReadIsSentAgainAfterItsConnectionToASoundStoreBreaks) {
  Question lost{.command = FindCommand("KvGet"), .stage = Stage::kBounced, .sendable = true};
  EXPECT_EQ(ActionAt(0s, lost, StoreState::kHealthy), Action::kForward);
  lost.command = FindCommand("RawPut");
  EXPECT_EQ(ActionAt(0s, lost, StoreState::kHealthy), Action::kFail);
}

TEST(FollowerGate, ClosesWhileFollowersAnswerNothingButForATrial) {
  FollowerGate gate;
  gate.OnAsked(Instant(10s));
  gate.OnAsked(Instant(10900ms));
  EXPECT_TRUE(gate.IsOpen(Instant(10999ms)));
  EXPECT_FALSE(gate.IsOpen(Instant(11s)));
  EXPECT_TRUE(gate.IsOpen(Instant(12900ms)));
  gate.OnAsked(Instant(12900ms));
  EXPECT_FALSE(gate.IsOpen(Instant(12901ms)));
  gate.OnAnswered();
  EXPECT_TRUE(gate.IsOpen(Instant(12902ms)));
}

}  // namespace
}  // namespace sidecar
