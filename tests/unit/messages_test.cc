#include <gmock/gmock.h>

#include "health/evidence.h"
#include "proto/address.h"
#include "proto/batch.h"
#include "proto/kv.pb.h"
#include "proto/kv_request.h"
#include "proto/made_up_replies.h"
#include "tests/unit/fields.h"

namespace sidecar {
namespace {

using testing::HasSubstr;

std::string ContextWith(const std::string& more) {
  return BytesField(1, VarintField(1, 7) + BytesField(2, VarintField(1, 2) + VarintField(2, 3)) +
                           BytesField(3, VarintField(1, 71) + VarintField(2, 1)) + more);
}

TEST(WireReader, EveryCutOfAFieldIsMalformed) {
  for (const std::string& field :
       {BytesField(300, std::string(200, 'x')), VarintField(1, UINT64_MAX)}) {
    for (size_t size = 1; size < field.size(); ++size) {
      WireReader reader(std::string_view(field).substr(0, size));
      WireField ignored;
      EXPECT_FALSE(reader.Next(ignored));
      EXPECT_TRUE(reader.malformed()) << size;
    }
  }
}

TEST(WireReader, TheLastOccurrenceWins) {
  const std::string message =
      VarintField(1, 5) + BytesField(2, "a") + VarintField(1, 6) + BytesField(2, "b");
  EXPECT_EQ(FindVarint(message, 1), 6U);
  EXPECT_EQ(FindBytes(message, 2), "b");
  EXPECT_EQ(FindBytes(message, 1), std::nullopt);
}

TEST(Batch, IdsMayComeFirstAndUnpacked) {
  const std::string batch = VarintField(2, 8) + BytesField(1, BytesField(13, "get")) +
                            BytesField(2, "\x09") + BytesField(1, BytesField(15, "put"));
  std::vector<BatchEntry> entries;
  ASSERT_TRUE(ParseBatch(batch, entries).ok());
  ASSERT_EQ(entries.size(), 2U);
  EXPECT_EQ(std::tie(entries[0].id, entries[0].tag, entries[0].body), std::tuple(8U, 13U, "get"));
  EXPECT_EQ(std::tie(entries[1].id, entries[1].tag, entries[1].body), std::tuple(9U, 15U, "put"));
}

TEST(Batch, RebuildingKeepsUnknownFields) {
  const std::string entry = BytesField(13, "get") + VarintField(99, 1);
  const std::string batch = BytesField(1, entry) + BytesField(1, "") + BytesField(2, "\x01\x02") +
                            BytesField(4, "health");
  std::vector<BatchEntry> entries;
  ASSERT_TRUE(ParseBatch(batch, entries).ok());
  EXPECT_EQ(BuildBatch(std::span(entries).first(1), batch),
            BytesField(1, entry) + BytesField(2, "\x01") + BytesField(4, "health"));
}

TEST(Batch, AnEntryWithTwoCommandsIsAnUnknownWrite) {
  const std::string batch =
      BytesField(1, BytesField(15, "put") + BytesField(13, "get")) + VarintField(2, 1);
  std::vector<BatchEntry> entries;
  ASSERT_TRUE(ParseBatch(batch, entries).ok());
  EXPECT_EQ(CommandForTag(entries.at(0).tag).kind, CommandKind::kWrite);
  EXPECT_EQ(CommandForTag(entries.at(0).tag).region_error_field, 0U);
}

TEST(Batch, TooManyEntriesAreRefusedByName) {
  std::vector<BatchEntry> entries;
  const absl::Status status =
      ParseBatch(BytesField(2, std::string(kMaxBatchEntries + 1, '\x01')), entries);
  EXPECT_THAT(status.ToString(), HasSubstr("over the limit"));
}

TEST(Commands, EachIsFoundByItsMethodAndItsTag) {
  for (const Command& command : AllCommands()) {
    EXPECT_EQ(FindCommand(command.method), command.method.empty() ? nullptr : &command);
    EXPECT_TRUE(command.batch_tag == 0 || &CommandForTag(command.batch_tag) == &command)
        << command.method;
  }
}

TEST(InspectRequest, ReadsTheRoute) {
  const RequestFacts facts = InspectRequest(
      *FindCommand("RawGet"), BytesField(2, "key") + ContextWith(VarintField(14, 900)));
  EXPECT_EQ(facts.route, (Route{7, {2, 3}, {71, 1}}));
  EXPECT_EQ(facts.time_limit_ms, 900U);
  EXPECT_TRUE(facts.for_leader);
}

TEST(InspectRequest, OnlyPlainLeaderRequestsAreSteered) {
  for (const std::string& request :
       {ContextWith(VarintField(12, 1)), ContextWith(VarintField(17, 1)),
        ContextWith("") + ContextWith(""), ContextWith("") + "\xff", std::string()}) {
    EXPECT_FALSE(InspectRequest(*FindCommand("KvGet"), request).for_leader);
  }
}

TEST(InspectRequest, OnlyTransactionalReadsMayGoToAFollower) {
  const auto may = [](std::string_view method, const std::string& request) {
    return InspectRequest(*FindCommand(method), request).follower_may_serve;
  };
  EXPECT_TRUE(may("KvGet", ContextWith("") + VarintField(3, 50)));
  EXPECT_TRUE(may("KvScan", ContextWith("") + VarintField(4, 50)));
  const std::string no_keys = ContextWith("") + VarintField(3, 50);
  EXPECT_FALSE(may("KvBatchGet", no_keys));
  EXPECT_TRUE(may("KvBatchGet", no_keys + BytesField(2, "key")));
  const std::string no_ranges = ContextWith("") + VarintField(7, 50);
  EXPECT_FALSE(may("Coprocessor", no_ranges));
  EXPECT_TRUE(may("Coprocessor", no_ranges + BytesField(4, "")));
  EXPECT_FALSE(may("Coprocessor", no_ranges + BytesField(4, "") + BytesField(11, "")));
  EXPECT_TRUE(may("KvGet", ContextWith("") + VarintField(3, UINT64_MAX)));
  EXPECT_FALSE(may("KvScan", ContextWith("") + VarintField(4, UINT64_MAX)));
  EXPECT_TRUE(may("KvGet", ContextWith(VarintField(12, 1)) + VarintField(3, 50)));
  EXPECT_FALSE(may("KvGet", ContextWith(VarintField(17, 1)) + VarintField(3, 50)));
  EXPECT_FALSE(may("KvGet", ContextWith(VarintField(7, 1)) + VarintField(3, 50)));
  EXPECT_FALSE(may("RawGet", ContextWith("") + VarintField(3, 50)));
}

TEST(AsFollowerRead, ChangesOnlyThePeerAndTheFlag) {
  const std::string request =
      AsFollowerRead(ContextWith(VarintField(900, 4)) + BytesField(2, "key"), {72, 2});
  const std::string_view context = FindBytes(request, 1).value_or("");
  EXPECT_EQ(InspectRequest(*FindCommand("KvGet"), request).route, (Route{7, {2, 3}, {72, 2}}));
  EXPECT_EQ(FindVarint(context, pb::Context::kReplicaReadFieldNumber), 1U);
  EXPECT_EQ(FindVarint(context, 900), 4U);
  EXPECT_EQ(FindBytes(request, 2), "key");
}

TEST(MadeUpReplies, SitInEachCommandsOwnField) {
  const std::string reply = NotLeaderReply(*FindCommand("Coprocessor"), 7, {72, 2});
  EXPECT_TRUE(FindBytes(reply, 2));
  EXPECT_EQ(ClassifyReply(*FindCommand("Coprocessor"), reply).leader, (Peer{72, 2}));
  EXPECT_EQ(
      ClassifyReply(*FindCommand("RawGet"), RegionNotFoundReply(*FindCommand("RawGet"), 7)).kind,
      ReplyKind::kNoSuchRegion);
}

TEST(Evidence, OnlyAReadThatIsBusyWithNoWaitCountsAgainstAStore) {
  const auto signal = [](std::string_view method, uint64_t wait_ms) {
    const Command& command = *FindCommand(method);
    return SignalOf(command,
                    ClassifyReply(command, BytesField(1, BytesField(6, VarintField(3, wait_ms)))));
  };
  EXPECT_EQ(signal("RawGet", 0), Signal::kReadBusy);
  EXPECT_EQ(signal("RawGet", 20), std::nullopt);
  EXPECT_EQ(signal("RawPut", 0), std::nullopt);
}

TEST(Evidence, AReplyThatMayHaveSkippedTheReadPoolIsNone) {
  const auto signal = [](std::string_view method, const std::string& response) {
    return SignalOf(*FindCommand(method), ClassifyReply(*FindCommand(method), response));
  };
  EXPECT_EQ(signal("Coprocessor", BytesField(1, "rows")), Signal::kReadServed);
  EXPECT_EQ(signal("Coprocessor", BytesField(3, "")), std::nullopt) << "locked";
  EXPECT_EQ(signal("Coprocessor", BytesField(4, "unsupported")), std::nullopt);
  EXPECT_EQ(signal("KvGet", BytesField(4, "value")), Signal::kReadServed);
  for (const std::string& response : {std::string(), BytesField(1, BytesField(6, ""))}) {
    EXPECT_EQ(signal("MvccGetByKey", response), std::nullopt);
    EXPECT_EQ(signal("MvccGetByStartTs", response), std::nullopt);
  }
}

TEST(Address, IsReadAsPeopleTypeIt) {
  EXPECT_EQ(ParseAddress("HTTP://PD-1.Example:2379/").value(), (Address{"pd-1.example", 2379}));
  EXPECT_EQ(ParseAddress("[::1]:2379").value().ToString(), "[::1]:2379");
  for (const auto& [text, cause] : {std::pair{"pd", "port is missing"},
                                    {":1", "host is missing"},
                                    {"::1:2379", "brackets"},
                                    {"pd:0", "1 to 65535"},
                                    {"a\nb:1", "neither"},
                                    {"ftp://pd:1", "scheme"}}) {
    EXPECT_THAT(ParseAddress(text).status().ToString(), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace sidecar
