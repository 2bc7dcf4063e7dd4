#include "proxy/control/state_dir.h"

#include <gmock/gmock.h>

#include <fstream>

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

class StateDirTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(path_); }

  std::filesystem::path path_ =
      testing::TempDir() + "tikv-sidecar-test-" + std::to_string(getpid());
};

TEST_F(StateDirTest, Format1Opens) { EXPECT_EQ(DecodePortMap(kFormat1).value(), TwoStores()); }

TEST_F(StateDirTest, WhatWasSavedIsLoaded) {
  EXPECT_EQ(StateDir::Open(path_)->Load().value(), PortMap());
  ASSERT_TRUE(StateDir::Open(path_)->Save(TwoStores()).ok());
  EXPECT_EQ(StateDir::Open(path_)->Load().value(), TwoStores());
}

TEST_F(StateDirTest, TwoSidecarsCannotShareIt) {
  const absl::StatusOr<StateDir> first = StateDir::Open(path_);
  EXPECT_THAT(StateDir::Open(path_).status().ToString(), HasSubstr("in use by another sidecar"));
}

TEST_F(StateDirTest, ADamagedFileIsNamedAndSurvivesAReset) {
  const StateDir state = StateDir::Open(path_).value();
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
  EXPECT_EQ(TwoStores().FindPort({24000, 24003}, unless_busy), 24003);
  EXPECT_EQ(TwoStores().FindPort({24000, 24002}, unless_busy), std::nullopt);
}

}  // namespace
}  // namespace sidecar
