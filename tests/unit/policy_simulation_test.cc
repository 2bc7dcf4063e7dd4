// The policy under thousands of seeded fault schedules. POLICY_SEED=N replays one, and
// POLICY_SCHEDULES=N runs more of them.
#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/unit/policy_callers.h"

namespace sidecar::simulated {
namespace {

using enum Condition;

uint64_t FromEnvironment(const char* name, uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : std::stoull(value);
}

void StrikeAtRandom(World& world, Sidecar& sidecar) {
  const StoreId store = world.Random(world.layout().stores) + 1;
  const RegionId region = world.Random(world.layout().regions) + 1;
  switch (world.Random(10)) {
    case 0:
      world.SetPd(world.Random(3) != 0, world.RandomUpTo(5s));
      break;
    case 1:
      world.MoveLeader(region);
      break;
    case 2:
      world.MoveLeader(region);
      world.MoveReplica(region);
      break;
    case 3:
      world.SetCondition(store, kWell);
      break;
    case 4:
      sidecar.StallControl(world.RandomUpTo(2s));
      break;
    default:
      world.SetCondition(store,
                         static_cast<Condition>(world.Random(static_cast<uint64_t>(kCutOff) + 1)));
      if (world.Random(3) != 0)
        world.After(world.RandomUpTo(3s), [&world, store] { world.MoveLeadersOff(store); });
      if (world.Random(2) != 0)
        world.After(world.RandomUpTo(5s), [&world, store] { world.SetCondition(store, kWell); });
  }
}

// A second client is connected directly, and sees the same data.
void RunSchedule(World& world, Client& client) {
  Client direct(world, Mode::kPassthrough, 4, 40ms);
  Sidecar& sidecar = client.sidecar();
  for (int fault = 0; fault < 12; ++fault) {
    StrikeAtRandom(world, sidecar);
    world.RunFor(world.RandomUpTo(world.Random(4) == 0 ? 4s : 500ms));
  }
  world.SetPd(true, 0s);
  for (StoreId store = 1; store <= world.layout().stores; ++store) world.SetCondition(store, kWell);
  client.Stop();
  direct.Stop();
  world.RunFor(3min);

  world.Require(client.open_operations() == 0, "every operation ends");
  world.Require(sidecar.is_idle(), "nothing stays held");
  for (const auto& [store, probes] : sidecar.traffic().probes) {
    world.Require(sidecar.stores().StatusOf(store).state == StoreState::kHealthy,
                  "a healed store is back in service");
    world.Require(Peak(probes) <= 80, "probes are paced");
  }
  std::map<std::string, int> counted = sidecar.recorded();
  std::erase_if(counted, [](const auto& each) {
    return each.first == "hold" || each.first == "detour" || each.first == "move_leader" ||
           each.first.starts_with("would");
  });
  world.Require(counted == client.answers(), "the counts equal what the client was given");
}

// Returns the actions that were recorded in any of them.
std::set<std::string> RunSchedules(Mode mode, uint64_t usual_count) {
  const uint64_t first = FromEnvironment("POLICY_SEED", 1);
  const uint64_t count =
      std::getenv("POLICY_SEED") != nullptr ? 1 : FromEnvironment("POLICY_SCHEDULES", usual_count);
  std::set<std::string> actions;
  for (uint64_t seed = first; seed < first + count && !testing::Test::HasFailure(); ++seed) {
    World world(seed, {});
    Client client(world, mode, 12, 15ms, {.move_leaders = seed % 2 == 0});
    RunSchedule(world, client);
    EXPECT_EQ(world.violation(), "") << "replay with POLICY_SEED=" << seed;
    for (const auto& [action, times] : client.sidecar().recorded()) actions.insert(action);
  }
  return actions;
}

TEST(PolicySimulation, InvariantsHoldUnderRandomFaults) {
  EXPECT_THAT(RunSchedules(Mode::kEnforce, 2000),
              testing::ElementsAre("detour", "fail", "follower_read", "hedge", "hint", "hold",
                                   "move_leader", "region_not_found", "replica_read"));
}

TEST(PolicySimulation, ObserveModeRecordsTheSameActionsAndTakesNone) {
  EXPECT_THAT(RunSchedules(Mode::kObserve, 300),
              testing::ElementsAre("would detour", "would fail", "would follower_read",
                                   "would hedge", "would hint", "would hold", "would move_leader",
                                   "would region_not_found", "would replica_read"));
}

TEST(PolicySimulation, BudgetsHoldWhileNoLeaderMoves) {
  for (const Condition condition : {kHalfDead, kRefusing, kSilent}) {
    World world(1, {.regions = 20'000});
    Client client(world, Mode::kEnforce, 4000, 50us);
    world.SetCondition(1, condition);
    world.RunFor(6s);
    ASSERT_EQ(world.violation(), "");
    const OwnTraffic& traffic = client.sidecar().traffic();
    EXPECT_LE(Peak(traffic.pd_lookups), kFirstPdLookups.most_in_a_second() +
                                            kRepeatedPdLookups.most_in_a_second() +
                                            kPatientPdLookups.most_in_a_second());
    EXPECT_LE(Peak(traffic.replica_lookups), kFirstReplicaLookups.most_in_a_second() +
                                                 kRepeatedReplicaLookups.most_in_a_second() +
                                                 kPatientReplicaLookups.most_in_a_second());
    EXPECT_GT(Peak(traffic.replica_lookups), kRepeatedReplicaLookups.most_in_a_second())
        << "the load is too light to test them";
  }
}

TEST(PolicySimulation, ManyMovedLeadersAreFetchedByThePage) {
  World world(1, {.regions = 100'000});
  Client client(world, Mode::kEnforce, 64, 30us);
  world.SetCondition(1, kHalfDead);
  world.MoveLeadersOff(1);
  world.RunFor(8s);
  ASSERT_EQ(world.violation(), "");
  const OwnTraffic& traffic = client.sidecar().traffic();
  const int hints = client.answers().at("hint");
  EXPECT_GT(hints, 15'000);
  EXPECT_LT(Total(traffic.pd_lookups) + Total(traffic.pd_scans) + Total(traffic.replica_lookups),
            hints / 2);
  EXPECT_LT(Total(traffic.pd_lookups) + Total(traffic.pd_scans), hints / 10);
}

TEST(PolicySimulation, AStalledControlThreadFailsNoRequestAtASuspectStore) {
  World world(1, {});
  Client client(world, Mode::kEnforce, 64, 2ms);
  Sidecar& sidecar = client.sidecar();
  world.SetCondition(1, kHalfDead);
  while (!sidecar.TreatmentAtWorker(1).doubted) world.RunFor(100us);
  world.SetCondition(1, kWell);
  sidecar.StallControl(5s);
  world.RunFor(5s);
  ASSERT_EQ(world.violation(), "");
  EXPECT_THAT(client.answers(), testing::Not(testing::Contains(testing::Key("fail"))));
  EXPECT_GT(client.successes().at(3), 400);
}

}  // namespace
}  // namespace sidecar::simulated
