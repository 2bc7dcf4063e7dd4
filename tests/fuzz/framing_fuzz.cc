// The input is read three ways: as a gRPC stream, as steps for byte queues, and as header lines.
#include <zlib.h>

#include <array>
#include <string>

#include "proxy/relay/grpc_headers.h"
#include "proxy/relay/grpc_message.h"
#include "tests/fuzz/target.h"

namespace sidecar::fuzz {
namespace {

struct Cut {
  std::vector<std::string> frames;
  absl::StatusCode end = absl::StatusCode::kOk;
  bool mid_message = false;

  bool operator==(const Cut&) const = default;
};

// gRPC's framing, for a stream that is all there.
Cut CutByTheBook(std::string_view stream, size_t limit) {
  Cut cut;
  while (stream.size() >= 5) {
    const auto byte = [&](size_t at) { return size_t{static_cast<uint8_t>(stream[at])}; };
    const size_t size = byte(1) << 24U | byte(2) << 16U | byte(3) << 8U | byte(4);
    if (byte(0) > 1) return {cut.frames, absl::StatusCode::kInternal};
    if (size > limit) return {cut.frames, absl::StatusCode::kResourceExhausted};
    if (stream.size() < 5 + size) break;
    cut.frames.emplace_back(stream.substr(0, 5 + size));
    stream.remove_prefix(5 + size);
  }
  cut.mid_message = !stream.empty();
  return cut;
}

void CheckStream(std::string_view stream, const std::vector<std::string_view>& pieces,
                 size_t limit) {
  MessageReader reader(limit);
  MessageBoundary boundary;
  size_t begun = 0;
  std::vector<Message> kept;
  for (const std::string_view piece : pieces) {
    // Freed after each piece, as a socket's buffer is reused.
    const std::vector<char> buffer(piece.begin(), piece.end());
    std::string_view input(buffer.data(), buffer.size());
    begun += boundary.Pass(input);
    for (Message message; reader.Next(input, message);) kept.push_back({message.frame.Owned()});
    Require(input.empty() || !reader.status().ok(), "the reader takes all of its input");
  }

  Cut cut{{}, reader.status().code(), reader.status().ok() && reader.mid_message()};
  for (const Message& message : kept) {
    cut.frames.emplace_back(message.frame.view);
    Block scratch;
    const absl::StatusOr<std::string_view> payload = message.Payload(scratch);
    Require(message.compressed() || (payload.ok() && Framed(*payload).view == message.frame.view),
            "a payload is framed as it came");
  }
  Require(cut == CutByTheBook(stream, limit), "any split gives the same messages");
  Require(!reader.status().ok() || (boundary.mid_message() == cut.mid_message &&
                                    begun == cut.frames.size() + (cut.mid_message ? 1 : 0)),
          "the boundary agrees with the reader");
}

std::string Deflated(std::string_view text, bool gzip) {
  constexpr int kWindowBits = 9;  // The smallest, since setting up is most of the work.
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, kWindowBits + (gzip ? 16 : 0), 1, Z_DEFAULT_STRATEGY);
  std::string out(2 * text.size() + 64, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  Require(deflate(&stream, Z_FINISH) == Z_STREAM_END, "zlib deflates");
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

void CheckInflation(std::string_view text, std::minstd_rand& choices) {
  const size_t middle = choices() % (text.size() + 1);
  const std::string body = choices() % 2 == 0 ? Deflated(text, false)
                                              : Deflated(text.substr(0, middle), true) +
                                                    Deflated(text.substr(middle), true);
  std::string frame(Framed(body).view);
  frame[0] = 1;
  Block scratch = NewBlock(32);  // As if left from the message before.
  const absl::StatusOr<std::string_view> payload = Message{{frame}}.Payload(scratch);
  Require(payload.ok() && *payload == text, "a compressed message inflates to its payload");
  frame.pop_back();
  Require(!Message{{frame}}.Payload(scratch).ok(), "a cut compressed message is refused");
}

// A queue, and the string that it must equal.
struct ModelledQueue {
  ByteQueue queue;
  std::string model;

  void CheckFront(size_t size) const {
    std::array<iovec, 4> vectors{};
    std::string front;
    for (const iovec& run : std::span(vectors).first(queue.Peek(vectors))) {
      front.append(static_cast<const char*>(run.iov_base), run.iov_len);
    }
    Require(
        queue.size() == model.size() && model.starts_with(front) && front.empty() == model.empty(),
        "a queue shows its front");
    if (model.empty()) return;
    std::vector<char> scratch(size);
    Require(queue.Front(scratch) == model.substr(0, size), "a queue joins its front");
  }
};

void CheckQueues(std::string_view steps) {
  constexpr size_t kMaxSteps = 24;
  constexpr size_t kScale = 40;  // So that runs fall on both sides of being worth sharing.
  static const std::string kNoise = [] {
    std::string noise(256 * (kScale + 1), '\0');
    std::ranges::generate(noise, [random = std::minstd_rand()]() mutable { return random(); });
    return noise;
  }();
  std::array<ModelledQueue, 2> queues{{{ByteQueue()}, {ByteQueue(8192)}}};
  for (steps = steps.substr(0, 2 * kMaxSteps); steps.size() >= 2; steps.remove_prefix(2)) {
    const auto step = static_cast<uint8_t>(steps[0]);
    const size_t size = static_cast<uint8_t>(steps[1]) * ((step & 8U) != 0 ? kScale : 1);
    ModelledQueue& one = queues.at(step & 1U);
    ModelledQueue& other = queues.at(~step & 1U);
    if ((step & 2U) != 0) {
      const Bytes bytes{std::string_view(kNoise).substr(step, size)};
      one.queue.Append((step & 4U) != 0 ? bytes.Owned() : bytes);
      one.model += bytes.view;
    } else if (const size_t count = std::min(size, one.model.size()); (step & 4U) != 0) {
      one.queue.MoveTo(other.queue, count);
      other.model.append(one.model, 0, count);
      one.model.erase(0, count);
    } else {
      one.queue.Drop(count);
      one.model.erase(0, count);
    }
    one.CheckFront(size);
  }
  for (const ModelledQueue& each : queues) each.CheckFront(each.model.size());
}

// The protocol allows up to eight digits and a unit.
void CheckDeadline(const Headers& headers) {
  const Instant now = Instant() + 1000h;
  const Instant deadline = DeadlineOf(headers, now);
  Require(deadline >= now, "a deadline does not wrap round");
  const std::string text(headers.Find("grpc-timeout").value_or(""));
  const size_t digits = text.find_first_not_of("0123456789");
  constexpr std::string_view kUnits = "numSMH";
  constexpr std::array<Duration, 6> kLengths = {1ns, 1us, 1ms, 1s, 1min, 1h};
  if (digits == 0 || text.empty() || digits != text.size() - 1 ||
      kUnits.find(text.back()) == std::string_view::npos) {
    Require(deadline == kNever, "an invalid timeout is none");
  } else if (digits <= 8) {
    const Duration unit = kLengths.at(kUnits.find(text.back()));
    const int64_t count = std::stol(text);
    Require(deadline == (count > 365 * 24h / unit ? kNever : now + count * unit),
            "a timeout of up to a year is exact");
  }
}

void CheckHeaders(std::string_view lines) {
  std::vector<Header> model;
  Headers headers;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const std::string_view name = line.substr(0, line.find(' '));
    model.push_back(
        {name, line.substr(std::min(name.size() + 1, line.size())), line.size() % 2 == 0});
    headers.Add(model.back());
  }
  CheckDeadline(headers);
  StatusCodeOf(headers);
  HasKnownEncoding(headers);
  const auto path = std::ranges::find(model, ":path", &Header::name);
  Require(PathOf(headers) == (path == model.end() ? "" : path->value), "the first header is found");

  const std::string_view removed = model.empty() ? "" : model.back().name;
  headers.Remove(removed);
  std::erase_if(model, [&](const Header& header) { return header.name == removed; });
  size_t index = 0;
  for (const Header& header : headers) {
    const Header& added = model.at(index++);
    Require(header.name == added.name && header.value == added.value &&
                header.sensitive == added.sensitive,
            "headers keep their order and their bytes");
  }
  Require(index == model.size(), "only the removed headers are gone");
}

void CheckStatus(std::string_view text, absl::StatusCode code) {
  const Headers trailers = WithStatus({}, absl::Status(code, std::string(text)));
  Require(StatusCodeOf(trailers) == code, "a status code reads back");
  const std::string_view encoded = trailers.Find("grpc-message").value_or("");
  Require(IsPrintable(encoded) && encoded.size() < 7000, "a status message fits a trailer");
  Require(!encoded.ends_with(' '), "a header's value does not end in a space (RFC 9113, 8.2.1)");
  std::string decoded;
  for (size_t at = 0; at < encoded.size(); at += encoded[at] == '%' ? 3 : 1) {
    decoded += encoded[at] == '%'
                   ? static_cast<char>(std::stoi(std::string(encoded.substr(at + 1, 2)), {}, 16))
                   : encoded[at];
  }
  Require(decoded == ("tikv-sidecar: " + std::string(text)).substr(0, 2048),
          "a status message reads back");
}

}  // namespace

void TestOneInput(std::string_view input) {
  std::minstd_rand choices = ChoicesFor(input);
  // Under the real limit a claimed length costs megabytes, which is slow.
  const size_t limit = choices() % 64 == 0 ? kMaxMessageBytes : 16U << (choices() % 12);
  CheckStream(input, {input}, limit);
  CheckStream(input, Split(input, choices), limit);
  CheckInflation(input, choices);
  CheckQueues(input);
  CheckHeaders(input);
  CheckStatus(input, static_cast<absl::StatusCode>(1 + choices() % 16));
}

}  // namespace sidecar::fuzz
