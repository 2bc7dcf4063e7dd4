// The wire scanner and rewriter against real Protobuf, on valid messages in every spelling that
// the encoding allows. tests/fuzz/wire_oracle.cc says what must agree.
#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>

#include "proxy/relay/grpc_message.h"
#include "tests/fuzz/wire_oracle.h"

namespace sidecar {
namespace {

constexpr unsigned kSeeds = 1000;

// Writes messages by field number. It uses nothing of the code under test.
class Speller {
 public:
  explicit Speller(unsigned seed) : random_(seed) {}

  std::string Batch() {
    constexpr std::array<uint32_t, 7> kTags = {1, 3, 4, 13, 22, 255, 1000};
    const auto command = [&] { return Nested(kTags.at(Below(kTags.size())), Get()); };
    std::vector<std::string> fields = Occurrences({Number(3)});
    const size_t count = Below(6);
    for (size_t i = 0; i < count; ++i) {
      fields.push_back(Nested(1, Jumbled(Occurrences({command}))));
    }
    for (size_t left = count; left > 0;) {
      const size_t packed = Below(left + 1);
      std::string ids;
      for (size_t i = 0; i < packed; ++i) ids += Varint(Value());
      const bool unpacked = packed == 0 && Below(4) != 0;
      fields.push_back(unpacked ? Number(2)() : Nested(2, ids));
      left -= unpacked ? 1 : packed;
    }
    fields.push_back(Tag(1 + Below(2), kFixed32) + "four");
    return Jumbled(std::move(fields));
  }

  std::string Get() { return Spell({Context(), Number(3)}); }
  std::string BatchGet() { return Spell({Context(), Part(2, {}), Number(3)}); }

  std::string Coprocessor() {
    return Spell({Context(), Part(4, {}), Number(7), Seldom(Part(11, {}))});
  }
  std::string Response() { return Spell({RegionError(1), Text(2, "timeout after 1s")}); }
  std::string CoprocessorResponse() { return Spell({RegionError(2)}); }

  std::string FeedRequest() {
    return Spell({Part(1, {Text(2, "8.5.0")}), Number(2), Number(7), Part(9, {}),
                  Seldom(Part(10, {})), Seldom(Part(13, {}))});
  }

  std::string FeedEvent() {
    const Field error = Part(5, {Seldom(Whereabouts(1)), Seldom(Whereabouts(2))});
    return Spell({Number(1), Number(7), Part(3, {Part(1, {Number(3)})}), Seldom(Part(4, {})), error,
                  Seldom(Number(6)), Seldom(Part(8, {}))});
  }

  size_t Below(size_t limit) { return random_() % limit; }

  uint64_t Value() {
    constexpr std::array<uint64_t, 8> kEdges = {
        0, 1, 5, 5, 128, 1ULL << 32U, (1ULL << 32U) + 5, UINT64_MAX};
    if (Below(2) == 0) return kEdges.at(Below(kEdges.size()));
    const size_t shift = Below(64);
    return random_() >> shift;
  }

 private:
  using Field = std::function<std::string()>;
  using Fields = std::vector<Field>;
  enum Type : uint8_t { kVarint, kFixed64, kBytes, kGroup, kGroupEnd, kFixed32 };

  Field Context() {
    return Part(1, {Number(1), Pair(2), Pair(3), Seldom(Number(7)), Seldom(Number(12)), Number(14),
                    Seldom(Number(17)), Part(28, {Number(3)})});
  }

  Field RegionError(uint32_t number) {
    return Part(number, {Seldom(Whereabouts(2)), Seldom(Whereabouts(3)), Seldom(Part(4, {})),
                         Seldom(Part(5, {})), Part(6, {Number(3)}), Seldom(Part(8, {}))});
  }

  Field Whereabouts(uint32_t number) { return Part(number, {Number(1), Pair(2)}); }
  Field Pair(uint32_t number) { return Part(number, {Number(1), Number(2)}); }

  Field Number(uint32_t number) {
    return [this, number] {
      std::string tag = Tag(number, kVarint);
      return tag.append(Varint(Value()));
    };
  }

  Field Text(uint32_t number, const char* text) {
    return [this, number, text] { return Nested(number, text); };
  }

  Field Part(uint32_t number, const Fields& fields) {
    return [this, number, fields] { return Nested(number, Spell(fields)); };
  }

  Field Seldom(const Field& field) {
    return [this, field] { return Below(4) == 0 ? field() : ""; };
  }

  std::string Spell(const Fields& fields) { return Jumbled(Occurrences(fields)); }

  // Mostly one of each, and sometimes none or two.
  std::vector<std::string> Occurrences(const Fields& fields) {
    constexpr std::array<int, 8> kCounts = {0, 1, 1, 1, 1, 1, 1, 2};
    std::vector<std::string> spelled;
    for (const Field& field : fields) {
      for (int left = kCounts.at(Below(kCounts.size())); left > 0; --left) {
        spelled.push_back(field());
      }
    }
    return spelled;
  }

  std::string Jumbled(std::vector<std::string> fields) {
    while (Below(3) == 0) fields.push_back(Unknown(3));
    std::ranges::shuffle(fields, random_);
    std::string message;
    for (const std::string& field : fields) message += field;
    return message;
  }

  // A known number is unknown too, under a wire type that its field does not have.
  std::string Unknown(int depth) {
    const auto low = static_cast<uint32_t>(1 + Below(17));
    const uint32_t high = Below(2) == 0 ? 100 : (1U << 29U) - 1;
    switch (Below(depth > 0 ? 5 : 4)) {
      case 0:
        return Number(high)();
      case 1:
        return Nested(high, "\xFF is no message");
      case 2:
        return Tag(low, kFixed32) + "four";
      case 3:
        return Tag(low, kFixed64) + "eight by";
      default:
        std::string group = Tag(low, kGroup);
        group += Number(1)();
        group += Unknown(depth - 1);
        return group + Tag(low, kGroupEnd);
    }
  }

  std::string Nested(uint32_t number, const std::string& bytes) {
    std::string tag = Tag(number, kBytes);
    return tag.append(Varint(bytes.size(), 5)).append(bytes);
  }

  std::string Tag(uint64_t number, Type type) { return Varint(number << 3U | type, 5); }

  // Sometimes overlong, up to `longest` bytes.
  std::string Varint(uint64_t value, size_t longest = 10) {
    const size_t padded = Below(8) == 0 ? 1 + Below(longest) : 1;
    std::string bytes;
    for (; value > 0x7F || bytes.size() + 1 < padded; value >>= 7U) {
      bytes += static_cast<char>(value | 0x80U);
    }
    return bytes + static_cast<char>(value);
  }

  std::mt19937_64 random_;
};

void ExpectAgreement(std::string (Speller::*spell)(), oracle::Verdict (*judge)(std::string_view)) {
  unsigned compared = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Speller speller(seed);
    const std::string message = (speller.*spell)();
    const oracle::Verdict verdict = judge(message);
    ASSERT_EQ(verdict.disagreement, "")
        << "seed " << seed << ": " << absl::BytesToHexString(message);
    compared += verdict.compared ? 1 : 0;
  }
  EXPECT_GT(compared, kSeeds * 2 / 3) << "the oracle passed over too many";
}

TEST(AgreesWithProtobuf, OnFields) { ExpectAgreement(&Speller::Get, oracle::OnFields); }

TEST(AgreesWithProtobuf, OnBatches) { ExpectAgreement(&Speller::Batch, oracle::OnBatch); }

TEST(AgreesWithProtobuf, OnRequestsAndFollowerReads) {
  ExpectAgreement(&Speller::Get, oracle::OnGet);
  ExpectAgreement(&Speller::Get, oracle::OnPrewrite);
  ExpectAgreement(&Speller::BatchGet, oracle::OnBatchGet);
  ExpectAgreement(&Speller::Coprocessor, oracle::OnCoprocessor);
}

TEST(AgreesWithProtobuf, OnRegionErrors) {
  ExpectAgreement(&Speller::Response, oracle::OnResponse);
  ExpectAgreement(&Speller::CoprocessorResponse, oracle::OnCoprocessorResponse);
}

TEST(AgreesWithProtobuf, OnFeeds) {
  ExpectAgreement(&Speller::FeedRequest, oracle::OnFeedRequest);
  ExpectAgreement(&Speller::FeedEvent, oracle::OnFeedEvent);
}

TEST(AgreesWithProtobuf, OnMadeUpMessages) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Speller speller(seed);
    const std::array ids = {speller.Value(), speller.Value(), speller.Value(), speller.Value()};
    ASSERT_EQ(oracle::OnMadeUpMessages(ids[0], {ids[1], ids[2]}, ids[3]).disagreement, "")
        << "seed " << seed;
  }
}

TEST(AgreesWithProtobuf, OnBatchesInAnyFrames) {
  for (unsigned seed = 0; seed < kSeeds / 10; ++seed) {
    Speller speller(seed);
    const std::vector<std::string> sent = {speller.Batch(), "", speller.Batch()};
    std::string stream;
    for (const std::string& batch : sent) stream += Framed(batch).view;

    MessageReader reader;
    std::vector<std::string> received;
    for (size_t at = 0; at < stream.size();) {
      const std::string frame = stream.substr(at, 1 + speller.Below(2U << speller.Below(12)));
      at += frame.size();
      std::string_view input = frame;
      Block scratch;
      for (Message message; reader.Next(input, message);) {
        const std::string_view payload = message.Payload(scratch).value();
        ASSERT_EQ(oracle::OnBatch(payload).disagreement, "") << "seed " << seed;
        received.emplace_back(payload);
      }
    }
    ASSERT_EQ(received, sent) << "seed " << seed;
  }
}

}  // namespace
}  // namespace sidecar
