#include <gmock/gmock.h>

#include <random>

#include "proxy/relay/grpc_headers.h"
#include "proxy/relay/grpc_message.h"

namespace sidecar {
namespace {

TEST(MessageReader, AnySplitGivesTheSameMessages) {
  const std::vector<std::string> sent = {"", "a", std::string(70'000, 'b'), "",
                                         std::string(300, 'c')};
  std::string stream;
  for (const std::string& payload : sent) stream += Framed(payload).view;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    MessageReader reader;
    MessageBoundary boundary;
    size_t begun = 0;
    std::vector<std::string> received;
    for (std::string_view rest = stream; !rest.empty();) {
      std::string_view part = rest.substr(0, 1 + random() % (random() % 2 == 0 ? 7 : 30'000));
      rest.remove_prefix(part.size());
      begun += boundary.Pass(part);
      Block scratch;
      for (Message message; reader.Next(part, message);)
        received.emplace_back(message.Payload(scratch).value());
    }
    ASSERT_EQ(received, sent) << "seed " << seed;
    ASSERT_EQ(begun, sent.size());
    ASSERT_FALSE(reader.mid_message() || boundary.mid_message());
  }
}

TEST(MessageReader, ALargeMessageIsRefusedFromItsPrefix) {
  MessageReader reader(1000);
  std::string_view prefix("\0\0\0\x04\0", 5);
  Message message;
  EXPECT_FALSE(reader.Next(prefix, message));
  EXPECT_THAT(reader.status().ToString(),
              testing::HasSubstr("1024 bytes is over the limit of 1000"));
}

TEST(ByteQueue, KeepsOrderThroughCopiesSharesAndMoves) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    ByteQueue first;
    ByteQueue second;
    std::string put_in;
    std::string taken_out;
    for (int step = 0; step < 300 || taken_out.size() < put_in.size(); ++step) {
      if (step < 300) {
        const std::string run(random() % (random() % 4 == 0 ? 20'000 : 50),
                              static_cast<char>(step));
        first.Append(random() % 2 == 0 ? Bytes{run} : Bytes{run}.Owned());
        put_in += run;
      }
      first.MoveTo(second, random() % (first.size() + 1));
      std::array<iovec, 1> front{};
      if (second.Peek(front) == 0) continue;
      const size_t count = 1 + random() % front[0].iov_len;
      taken_out.append(static_cast<const char*>(front[0].iov_base), count);
      second.Drop(count);
    }
    ASSERT_TRUE(taken_out == put_in) << "seed " << seed;
  }
}

TEST(GrpcHeaders, AnInvalidTimeoutIsNoDeadline) {
  const auto deadline = [](std::string_view timeout) {
    return DeadlineOf({{"grpc-timeout", timeout}}, Instant());
  };
  EXPECT_EQ(deadline("1500m"), Instant(1500ms));
  for (const char* timeout : {"", "m", "-1S", "5x", "99999999H"})
    EXPECT_EQ(deadline(timeout), kNever) << timeout;
}

TEST(GrpcHeaders, OutsideTextInAStatusStaysText) {
  const Headers trailers = WithStatus({}, absl::UnavailableError("a\r\nb%"));
  EXPECT_EQ(trailers.Find("grpc-message"), "tikv-sidecar: a%0D%0Ab%25");
  EXPECT_EQ(StatusCodeOf(trailers), absl::StatusCode::kUnavailable);
}

}  // namespace
}  // namespace sidecar
