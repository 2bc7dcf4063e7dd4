// The policy under thousands of seeded fault schedules. POLICY_SEED=N replays one, and
// POLICY_SCHEDULES=N runs more of them.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/unit/policy_callers.h"

namespace sidecar::simulated {
namespace {

using enum Condition;

struct Scene {
  Scene(uint64_t seed, size_t regions, int caller_count, Duration think_time)
      : world(seed, regions), cache(regions + 1) {
    for (RegionId region = 1; region <= regions; ++region) cache[region] = world.LookUp(region);
    for (int i = 0; i < caller_count; ++i) callers.emplace_back(world, cache, think_time);
  }

  World world;
  std::vector<StoreId> cache;
  std::deque<Caller> callers;
};

uint64_t FromEnvironment(const char* name, uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : std::stoull(value);
}

int Peak(const std::map<int64_t, int>& by_second) {
  int peak = 0;
  for (const auto& [second, count] : by_second) peak = std::max(peak, count);
  return peak;
}

int Total(const std::map<int64_t, int>& by_second) {
  int total = 0;
  for (const auto& [second, count] : by_second) total += count;
  return total;
}

void StrikeAtRandom(World& world) {
  const StoreId store = world.Random(kStores) + 1;
  const RegionId region = world.Random(world.regions()) + 1;
  switch (world.Random(8)) {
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
    default:
      world.SetCondition(store,
                         static_cast<Condition>(world.Random(static_cast<uint64_t>(kCutOff) + 1)));
      if (world.Random(3) != 0)
        world.After(world.RandomUpTo(3s), [&world, store] { world.MoveLeadersOff(store); });
      if (world.Random(2) != 0)
        world.After(world.RandomUpTo(5s), [&world, store] { world.SetCondition(store, kWell); });
  }
}

void RunSchedule(Scene& scene) {
  World& world = scene.world;
  for (int fault = 0; fault < 12; ++fault) {
    StrikeAtRandom(world);
    world.RunFor(world.RandomUpTo(world.Random(4) == 0 ? 4s : 500ms));
  }
  world.SetPd(true, 0s);
  for (StoreId store = 1; store <= kStores; ++store) world.SetCondition(store, kWell);
  for (Caller& caller : scene.callers) caller.Stop();
  world.RunFor(3min);

  for (const Caller& caller : scene.callers) world.Require(caller.idle(), "every operation ends");
  world.Require(world.open_questions() == 0 && world.router().held_requests() == 0,
                "nothing stays held");
  for (StoreId store = 1; store <= kStores; ++store) {
    world.Require(world.router().StatusOf(store).state == StoreState::kHealthy,
                  "a healed store is back in service");
    world.Require(Peak(world.traffic().probes.at(store)) <= 40, "probes are paced");
  }
}

TEST(PolicySimulation, InvariantsHoldUnderRandomFaults) {
  const uint64_t first = FromEnvironment("POLICY_SEED", 1);
  const uint64_t count =
      std::getenv("POLICY_SEED") != nullptr ? 1 : FromEnvironment("POLICY_SCHEDULES", 3000);
  std::map<Action, int> verdicts;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    Scene scene(seed, 10, 6, 100ms);
    RunSchedule(scene);
    ASSERT_EQ(scene.world.violation(), "") << "replay with POLICY_SEED=" << seed;
    for (int action = 0; action <= static_cast<int>(Action::kHold); ++action) {
      verdicts[static_cast<Action>(action)] += scene.world.verdicts(static_cast<Action>(action));
    }
  }
  for (const auto& [action, times] : verdicts) {
    EXPECT_TRUE(times > 0 || count == 1) << "no schedule led to " << NameOf(action);
  }
}

TEST(PolicySimulation, BudgetsHoldWhileNoLeaderMoves) {
  for (const Condition condition : {kHalfDead, kRefusing, kSilent}) {
    Scene scene(1, 20'000, 4000, 50ms);
    scene.world.SetCondition(1, condition);
    scene.world.RunFor(6s);
    ASSERT_EQ(scene.world.violation(), "");
    const Traffic& traffic = scene.world.traffic();
    EXPECT_LE(Peak(traffic.follower_reads), kFollowerReads.most_in_a_second());
    EXPECT_LE(Peak(traffic.pd_lookups),
              kFirstPdLookups.most_in_a_second() + kRepeatedPdLookups.most_in_a_second());
    EXPECT_LE(Peak(traffic.replica_lookups),
              kFirstReplicaLookups.most_in_a_second() + kRepeatedReplicaLookups.most_in_a_second());
    EXPECT_GT(Peak(traffic.replica_lookups), kRepeatedReplicaLookups.most_in_a_second())
        << "the load is too light to test them";
  }
}

TEST(PolicySimulation, ManyMovedLeadersAreFetchedByThePage) {
  constexpr size_t kRegions = 100'000;
  Scene scene(1, kRegions, 64, 1ms);
  scene.world.SetCondition(1, kHalfDead);
  scene.world.MoveLeadersOff(1);
  scene.world.RunFor(8s);
  ASSERT_EQ(scene.world.violation(), "");
  const Traffic& traffic = scene.world.traffic();
  const int hints = scene.world.verdicts(Action::kHint);
  EXPECT_GT(hints, 15'000);
  EXPECT_LT(Total(traffic.pd_lookups) + Total(traffic.pd_scans) + Total(traffic.replica_lookups),
            hints / 2);
  EXPECT_LT(Total(traffic.pd_lookups) + Total(traffic.pd_scans), hints / 10);
}

// Prints what docs/decisions.md quotes. Each sidecar has 16 callers and 1,000 regions, and the
// leaders move after TiKV's 15 s election.
TEST(PolicySimulation, AThousandSidecarsAreHarmless) {
  constexpr int kSidecars = 1000;
  constexpr int kSeconds = 30;
  fmt::print(
      "{} sidecars, calls a second:   at PD (mean, peak)   at the ill store (mean, peak)   at the "
      "others (mean, peak)\n",
      kSidecars);
  for (const auto& [name, condition] :
       {std::pair{"half-dead", kHalfDead}, {"refusing", kRefusing}}) {
    std::map<int64_t, int> at_pd;
    std::map<int64_t, int> at_ill_store;
    std::map<int64_t, int> at_others;
    for (uint64_t seed = 1; seed <= kSidecars; ++seed) {
      Scene scene(seed, 1000, 16, 500ms);
      scene.world.SetCondition(1, condition);
      scene.world.After(15s, [&] { scene.world.MoveLeadersOff(1); });
      scene.world.RunFor(kSeconds * 1s);
      ASSERT_EQ(scene.world.violation(), "") << "seed " << seed;
      const Traffic& traffic = scene.world.traffic();
      for (const auto& [second, count] : traffic.pd_lookups) at_pd[second] += count;
      for (const auto& [second, count] : traffic.pd_scans) at_pd[second] += 2 * count;
      for (const auto& [second, count] : traffic.probes[1]) at_ill_store[second] += count;
      for (const auto& [second, count] : traffic.replica_lookups) at_others[second] += count;
    }
    fmt::print("{:<32}{:>10}{:>8}{:>22}{:>8}{:>22}{:>8}\n", name, Total(at_pd) / kSeconds,
               Peak(at_pd), Total(at_ill_store) / kSeconds, Peak(at_ill_store),
               Total(at_others) / kSeconds, Peak(at_others));
    EXPECT_LE(Peak(at_pd), 20 * kSidecars);
    EXPECT_LE(Total(at_ill_store) / kSeconds, 3 * kSidecars);
  }
}

}  // namespace
}  // namespace sidecar::simulated
