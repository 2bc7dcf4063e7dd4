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
// In seconds.
constexpr int kFaultBegins = 2;
constexpr int kFaultEnds = 8;
constexpr int kCalmWatched = 3;

struct FleetCase {
  const char* name;
  Condition fault;
  int calm_within;  // Seconds after the fault. A store that leads must work off its backlog.
  // A few operations are open at either end. Where stores have no room at all, the hedges before
  // the verdict take the places of users' requests.
  double least_goodput = 0.999;
  int load_percent = 70;
  StoreId ill_stores = 1;
};

void PrintTo(const FleetCase& fleet, std::ostream* out) { *out << fleet.name; }

struct FleetRun {
  std::vector<int> at_stores;  // During the fault, as are the next three. The ill ones come first.
  int at_pd = 0;
  int successes = 0;
  int slow_reads = 0;
  std::vector<int> afterwards;  // At all stores, for each second.
};

FleetRun RunFleet(int hosts, Mode mode, const FleetCase& fleet) {
  const Duration work =
      Duration(1s) * kFleetStores * fleet.load_percent / 100 / (hosts * kOperationsPerSecond);
  World world(1, {kFleetStores, kFleetStores * kRegionsPerStore, work, true});
  std::deque<Client> clients;
  for (int host = 0; host < hosts; ++host)
    clients.emplace_back(world, mode, INT_MAX, Duration(1s) / kOperationsPerSecond);
  for (StoreId ill = 1; ill <= fleet.ill_stores; ++ill) {
    world.After(kFaultBegins * 1s, [&, ill] { world.SetCondition(ill, fleet.fault); });
    world.After(kFaultEnds * 1s, [&, ill] {
      // It restarts as a follower.
      if (fleet.fault == Condition::kRefusing) world.MoveLeadersOff(ill);
      world.SetCondition(ill, Condition::kWell);
    });
  }
  const int run_ends = kFaultEnds + fleet.calm_within + kCalmWatched;
  world.RunFor(run_ends * 1s);
  EXPECT_EQ(world.violation(), "");

  FleetRun run{.at_pd = Total(world.messages_at_pd(), kFaultBegins, kFaultEnds),
               .afterwards = std::vector<int>(run_ends - kFaultEnds)};
  for (StoreId store = 1; store <= kFleetStores; ++store) {
    const BySecond& messages = world.messages_at(store);
    run.at_stores.push_back(Total(messages, kFaultBegins, kFaultEnds));
    for (int second = kFaultEnds; second < run_ends; ++second)
      run.afterwards[second - kFaultEnds] += Total(messages, second, second + 1);
  }
  for (const Client& client : clients) {
    run.successes += Total(client.successes(), kFaultBegins, kFaultEnds);
    run.slow_reads += Total(client.slow_reads(), kFaultBegins, kFaultEnds);
  }
  return run;
}

double Ratio(int one, int other) { return static_cast<double>(one) / other; }

// Returns the ratio at the store where it is highest.
double ExpectHarmless(int hosts, const FleetCase& fleet) {
  const FleetRun direct = RunFleet(hosts, Mode::kPassthrough, fleet);
  const FleetRun steered = RunFleet(hosts, Mode::kEnforce, fleet);
  std::vector<double> at_stores;
  std::ranges::transform(steered.at_stores, direct.at_stores, std::back_inserter(at_stores), Ratio);
  const std::span others = std::span(at_stores).subspan(1);
  const double at_pd = Ratio(steered.at_pd, direct.at_pd);
  const double goodput = Ratio(steered.successes, direct.successes);
  auto calm_after = std::ssize(direct.afterwards);
  while (calm_after > 0 &&
         Ratio(steered.afterwards[calm_after - 1], direct.afterwards[calm_after - 1]) <= 1.02)
    --calm_after;
  fmt::print(
      "{:<12} to direct: ill store {:.3f}, worst other {:.3f}, PD {:.3f}, goodput {:.4f}; "
      "calm after {} s; slow reads {} and {}\n",
      fleet.name, at_stores[0], std::ranges::max(others), at_pd, goodput, calm_after,
      steered.slow_reads, direct.slow_reads);
  EXPECT_LE(std::reduce(others.begin(), others.end()) / (kFleetStores - 1), 1.1);
  // A killed store's are refused connections.
  if (fleet.fault != Condition::kRefusing) {
    EXPECT_LE(at_stores[0], 1.1);
  }
  EXPECT_LE(at_pd, 1.1);
  EXPECT_GE(goodput, fleet.least_goodput);
  EXPECT_LE(calm_after, fleet.calm_within);
  return std::ranges::max(others);
}

class Fleet : public testing::TestWithParam<FleetCase> {};

// The stores' capacity is in proportion to the hosts. So few do not spread their detours evenly.
TEST_P(Fleet, FortySidecarsAreHarmless) { ExpectHarmless(40, GetParam()); }

// It takes minutes, so it runs only with --gtest_also_run_disabled_tests.
TEST_P(Fleet, DISABLED_AThousandSidecarsAreHarmless) {
  EXPECT_LE(ExpectHarmless(1000, GetParam()), 1.1);
}

INSTANTIATE_TEST_SUITE_P(Faults, Fleet,
                         testing::Values(FleetCase{"slow_reads", Condition::kSlowReads, 2},
                                         FleetCase{"starved", Condition::kStarved, 5, 0.998},
                                         FleetCase{"half_dead", Condition::kHalfDead, 8},
                                         FleetCase{"hung", Condition::kHung, 9},
                                         FleetCase{"refusing", Condition::kRefusing, 6},
                                         FleetCase{"silent", Condition::kSilent, 27},
                                         FleetCase{"cut_link", Condition::kCutOff, 15},
                                         FleetCase{"overloaded", Condition::kStarved, 1, 0.99, 85,
                                                   kFleetStores}),
                         testing::PrintToStringParamName());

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
