// A thousand sidecars on one cluster whose stores can be overloaded, beside the same clients
// connected directly. It prints what docs/contributors/benchmarks.md quotes.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "tests/unit/policy_callers.h"

namespace sidecar::simulated {
namespace {

constexpr StoreId kFleetStores = 20;
constexpr int kOperationsPerSecond = 500;                    // Of each host.
constexpr size_t kRegionsPerStore = 3 * (kFleetStores - 1);  // Each pair in each order.
constexpr int kLoadPercent = 70;
// In seconds.
constexpr int kFaultBegins = 2;
constexpr int kFaultEnds = 8;
constexpr int kCalmAgain = 47;  // A store that comes back leading must first work off its backlog.
constexpr int kRunEnds = 48;

struct FleetRun {
  std::vector<int> at_sound_stores;  // During the fault, as are the next three.
  int at_pd = 0;
  int successes = 0;
  int slow_reads = 0;
  int afterwards = 0;  // At all stores.
};

FleetRun RunFleet(int hosts, Mode mode, Condition fault) {
  const int sampling = hosts / 20;
  const Duration work =
      Duration(1s) * kFleetStores * kLoadPercent / 100 / (hosts * kOperationsPerSecond);
  World world(1, {kFleetStores, kFleetStores * kRegionsPerStore, work, sampling});
  const double simulated_share = (1 + (kFleetStores - 1.0) / sampling) / kFleetStores;
  const auto period =
      std::chrono::duration_cast<Duration>(1s / (kOperationsPerSecond * simulated_share));
  std::deque<Client> clients;
  for (int host = 0; host < hosts; ++host) clients.emplace_back(world, mode, INT_MAX, period);
  world.After(kFaultBegins * 1s, [&] { world.SetCondition(1, fault); });
  world.After(kFaultEnds * 1s, [&] {
    if (fault == Condition::kRefusing) world.MoveLeadersOff(1);  // It restarts as a follower.
    world.SetCondition(1, Condition::kWell);
  });
  world.RunFor(kRunEnds * 1s);
  EXPECT_EQ(world.violation(), "");

  FleetRun run{.at_pd = Total(world.messages_at_pd(), kFaultBegins, kFaultEnds)};
  for (StoreId store = 1; store <= kFleetStores; ++store) {
    if (store != 1)
      run.at_sound_stores.push_back(Total(world.messages_at(store), kFaultBegins, kFaultEnds));
    run.afterwards += Total(world.messages_at(store), kCalmAgain, kRunEnds);
  }
  for (const Client& client : clients) {
    run.successes += Total(client.successes(), kFaultBegins, kFaultEnds);
    run.slow_reads += Total(client.slow_reads(), kFaultBegins, kFaultEnds);
  }
  return run;
}

double Ratio(int one, int other) { return static_cast<double>(one) / other; }

// Returns the ratio at the sound store where it is highest.
double ExpectHarmless(int hosts, const char* name, Condition fault) {
  const FleetRun direct = RunFleet(hosts, Mode::kPassthrough, fault);
  const FleetRun steered = RunFleet(hosts, Mode::kEnforce, fault);
  double busiest = 0;
  for (size_t i = 0; i < direct.at_sound_stores.size(); ++i)
    busiest = std::max(busiest, Ratio(steered.at_sound_stores[i], direct.at_sound_stores[i]));
  fmt::print(
      "{:<10} to direct: worst sound store {:.3f}, PD {:.3f}, goodput {:.3f}, afterwards {:.3f}; "
      "slow reads {} and {}\n",
      name, busiest, Ratio(steered.at_pd, direct.at_pd), Ratio(steered.successes, direct.successes),
      Ratio(steered.afterwards, direct.afterwards), steered.slow_reads, direct.slow_reads);
  EXPECT_LE(Ratio(std::reduce(steered.at_sound_stores.begin(), steered.at_sound_stores.end()),
                  std::reduce(direct.at_sound_stores.begin(), direct.at_sound_stores.end())),
            1.1);
  EXPECT_LE(Ratio(steered.at_pd, direct.at_pd), 1.1);
  EXPECT_GE(Ratio(steered.successes, direct.successes), 0.999);  // A few are open at either end.
  EXPECT_LE(Ratio(steered.afterwards, direct.afterwards), 1.02);
  return busiest;
}

class Fleet : public testing::TestWithParam<std::pair<const char*, Condition>> {};

// The stores' capacity is in proportion to the hosts. So few do not spread their detours evenly.
TEST_P(Fleet, FortySidecarsAreHarmless) { ExpectHarmless(40, GetParam().first, GetParam().second); }

// It takes minutes, so it runs only with --gtest_also_run_disabled_tests.
TEST_P(Fleet, DISABLED_AThousandSidecarsAreHarmless) {
  EXPECT_LE(ExpectHarmless(1000, GetParam().first, GetParam().second), 1.1);
}

INSTANTIATE_TEST_SUITE_P(Faults, Fleet,
                         testing::Values(std::pair("slow_reads", Condition::kSlowReads),
                                         std::pair("half_dead", Condition::kHalfDead),
                                         std::pair("hung", Condition::kHung),
                                         std::pair("refusing", Condition::kRefusing),
                                         std::pair("silent", Condition::kSilent),
                                         std::pair("cut_link", Condition::kCutOff)),
                         [](const auto& fault) { return fault.param.first; });

TEST(FleetMoves, AllSidecarsChooseTheSameHeirsAndNoneMovesWhileAnotherStoreIsIll) {
  for (const bool alone : {true, false}) {
    World world(1, {.regions = 50});
    std::deque<Client> clients;
    for (int host = 0; host < 50; ++host)
      clients.emplace_back(world, Mode::kEnforce, INT_MAX, 20ms, Cures{.move_leaders = true});
    world.SetCondition(1, Condition::kHalfDead);
    if (!alone) world.SetCondition(2, Condition::kHalfDead);
    world.RunFor(8s);
    ASSERT_EQ(world.violation(), "");
    std::set<std::pair<RegionId, StoreId>> moves;
    for (Client& client : clients)
      moves.insert(client.sidecar().traffic().moves.begin(),
                   client.sidecar().traffic().moves.end());
    EXPECT_EQ(moves.size(), alone ? 10U : 0U) << "store 1 leads ten regions";
  }
}

}  // namespace
}  // namespace sidecar::simulated
