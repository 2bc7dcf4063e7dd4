#include "proxy/control/state_dir.h"

#include <gmock/gmock.h>

#include <fstream>

#include <set>

namespace sidecar {
namespace {

using testing::HasSubstr;

// Released sidecars have written this, so it must open for ever.
constexpr std::string_view kFormat1 =
    R"({"format": 1, "cluster_id": "7401234567890123456", "stores": [
  {"id": 1, "port": 24000, "address": "tikv-1:20160", "tombstone": false},
  {"id": 4, "port": 24001, "address": "[::1]:20160", "tombstone": true}]})";

PortMap TwoStores() {
  return {7401234567890123456, {{1, {24000, "tikv-1:20160"}}, {4, {24001, "[::1]:20160", true}}}};
}

absl::StatusOr<StateDir> Open(const std::filesystem::path& path) {
  absl::StatusOr<Fd> lock = LockStateDir(path);
  if (!lock.ok()) return lock.status();
  return StateDir(path, *std::move(lock));
}

class StateDirTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(path_); }

  std::filesystem::path path_ =
      testing::TempDir() + "tikv-sidecar-test-" + std::to_string(getpid());
};

TEST_F(StateDirTest, Format1Opens) { EXPECT_EQ(DecodePortMap(kFormat1).value(), TwoStores()); }

TEST_F(StateDirTest, WhatWasSavedIsLoaded) {
  EXPECT_EQ(Open(path_)->Load().value(), PortMap());
  ASSERT_TRUE(Open(path_)->Save(TwoStores()).ok());
  EXPECT_EQ(Open(path_)->Load().value(), TwoStores());
}

TEST_F(StateDirTest, TwoSidecarsCannotShareIt) {
  const absl::StatusOr<StateDir> first = Open(path_);
  EXPECT_THAT(Open(path_).status().ToString(), HasSubstr("in use by another sidecar"));
}

TEST_F(StateDirTest, ADamagedFileIsNamedAndSurvivesAReset) {
  const StateDir state = Open(path_).value();
  std::ofstream(state.file()) << "{";
  EXPECT_THAT(state.Load().status().ToString(), HasSubstr(state.file().string()));
  ASSERT_TRUE(state.SetAside().ok());
  EXPECT_EQ(state.Load().value(), PortMap());
  EXPECT_EQ(std::filesystem::file_size(path_ / "ports.json.old"), 1U);
}

TEST_F(StateDirTest, EachKindOfDamageIsRefusedWithItsCause) {
  for (size_t size = 0; size < kFormat1.size(); ++size)
    EXPECT_FALSE(DecodePortMap(kFormat1.substr(0, size)).ok());
  EXPECT_FALSE(DecodePortMap(std::string(100'000, '[')).ok());
  for (const auto& [from, to, cause] : {std::tuple{"\"format\": 1", "\"format\": 2", "format 2"},
                                        {"24001", "24000", "twice"},
                                        {"24001", "70000", "entry 2"},
                                        {"\"74", "\"x74", "cluster_id"},
                                        {"true", "1", "entry 2"}}) {
    std::string text(kFormat1);
    text.replace(text.find(from), std::string_view(from).size(), to);
    EXPECT_THAT(DecodePortMap(text).status().ToString(), HasSubstr(cause));
  }
}

TEST(PortMap, APortIsNeverGivenTwice) {
  const auto unless_busy = [](uint16_t port) { return port != 24002; };
  PortMap map = TwoStores();
  EXPECT_EQ(map.FindPort(9, {24000, 24003}, 12379, unless_busy), 24003);
  EXPECT_EQ(map.FindPort(9, {24000, 24002}, 12379, unless_busy), std::nullopt);
  map.former_ports = {24003};
  EXPECT_EQ(map.FindPort(9, {24000, 24003}, 12379, unless_busy), std::nullopt);
  EXPECT_EQ(map.FindPort(9, {65535, 65535}, 65535, unless_busy), 65535);
}

TEST(PortMap, SidecarsOfOneHostKeepApartWithoutSeeingEachOther) {
  const auto ports_of = [](uint16_t listen_port) {
    PortMap map{.cluster = 7};
    std::set<uint16_t> ports;
    for (StoreId store = 1; store <= 285; ++store) {
      map.stores[store * store].port =
          *ports
               .insert(map.FindPort(store * store, {}, listen_port, [](uint16_t) { return true; })
                           .value())
               .first;
    }
    return ports;
  };
  for (const uint16_t other :
       std::vector<uint16_t>{12380, 12381, 12389, 12479, 13379, 22379, 2379}) {
    std::set<uint16_t> both = ports_of(12379);
    both.merge(ports_of(other));
    EXPECT_EQ(both.size(), 2U * 285) << other;
  }
}

TEST(PortMap, SidecarsOfOneFleetAgreeWhateverStoresHaveLeft) {
  const auto any = [](uint16_t) { return true; };
  PortMap older{.cluster = 7};
  older.stores[2] = {older.FindPort(2, {}, 12379, any).value(), "tikv-2:20160", true};
  EXPECT_EQ(older.FindPort(5, {}, 12379, any), PortMap{.cluster = 7}.FindPort(5, {}, 12379, any));
}

TEST(PortMap, TheOptionalListsAreKept) {
  PortMap map = TwoStores();
  map.former_ports = {24007};
  map.pd_members = {{"pd-1", 2379}, {"::1", 2379}};
  EXPECT_EQ(DecodePortMap(EncodePortMap(map)).value(), map);
}

}  // namespace
}  // namespace sidecar
