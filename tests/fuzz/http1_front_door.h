// A listener: a connection goes the way that its first bytes say, and loses none of them.
#pragma once

#include "proxy/log.h"
#include "proxy/relay/front_door.h"
#include "tests/fuzz/far_end.h"

namespace sidecar {
namespace fuzz {

// Keeps what it is served, in place of speaking HTTP/2.
struct GrpcStandIn final : FrontDoor::Owner {
  void ServeHttp2(std::unique_ptr<Socket> client, std::shared_ptr<void> /*slot*/,
                  std::string_view first_bytes) override {
    received = first_bytes;
    socket = std::move(client);
    socket->Watch([this] { received += socket->Read().value(); }, [] {});
  }
  absl::StatusOr<Address> HttpServer() const override { return http_server; }

  absl::StatusOr<Address> http_server;
  std::unique_ptr<Socket> socket;
  std::string received;
};

inline void CheckTunnel(HandLoop& loop, FarEnd& client, const Fd& listening,
                        std::string_view request, std::minstd_rand& choices) {
  Fd accepted;
  loop.TurnUntil(
      [&] { return (accepted = Fd(accept(listening.get(), nullptr, nullptr))).valid(); });
  FarEnd pd(std::move(accepted));
  const auto exchange_until = [&](const auto& holds) {
    loop.TurnUntil([&] {
      client.Exchange();
      pd.Exchange();
      return holds();
    });
  };
  // Now and then it is more than the client's socket takes at once.
  std::string response(request);
  for (const size_t size = choices() % 8 == 0 ? 20'000 : 0; response.size() < size;) {
    response += response;
  }

  if (choices() % 2 == 0) {
    client.FinishSaying();
    exchange_until([&] { return pd.heard_all(); });
    pd.Say(response);
    exchange_until([&] { return client.heard().size() >= response.size() || client.heard_all(); });
  } else {
    pd.Say(response);
    exchange_until([&] { return client.heard().size() >= response.size() || client.heard_all(); });
    pd.FinishSaying();
    exchange_until([&] {
      return client.heard_all() && (pd.heard().size() >= request.size() || pd.heard_all());
    });
  }
  Require(pd.heard() == request, "PD gets the client's bytes");
  Require(client.heard() == response, "the client gets PD's bytes");
}

inline void CheckApology(const std::string& response, std::string_view problem) {
  const size_t head = response.find("\r\n\r\n");
  Require(response.starts_with("HTTP/1.1 503 ") && head != std::string::npos,
          "without PD the answer is 503");
  const std::string body = response.substr(head + 4);
  Require(response.find(fmt::format("Content-Length: {}\r\n", body.size())) < head &&
              body.find(problem) != std::string::npos,
          "the 503 is whole, and gives the cause");
}

inline void CheckFrontDoor(HandLoop& loop, std::string_view input, std::minstd_rand& choices) {
  static const Fd listening = NewListener();
  const std::string problem(input.substr(input.size() / 2));
  GrpcStandIn grpc;
  grpc.http_server = absl::UnavailableError(problem);
  if (choices() % 4 != 0) grpc.http_server = LocalAddressOf(listening.get()).value();
  FrontDoor door(loop, grpc);

  std::array<int, 2> pair{};
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.data()) == 0,
          "the target has a socket pair");
  const int smallest = 1;
  setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &smallest, sizeof smallest);
  std::optional<FarEnd> client(std::in_place, Fd(pair[0]));
  const auto slot = std::make_shared<int>();
  door.Admit(Fd(pair[1]), slot);
  for (const std::string_view piece : Split(input, choices)) {
    client->Say(piece);
    loop.Turn();
  }

  const auto hear_all = [&] {
    loop.TurnUntil([&] {
      client->Exchange();
      return client->heard_all();
    });
  };
  if (input.starts_with("PRI ")) {
    Require(grpc.received == input, "HTTP/2 goes to the service, whole");
  } else if (input.size() < 4 || input.front() < 'A' || input.front() > 'Z') {
    if (input.size() < 4) client->FinishSaying();
    hear_all();
    Require(client->heard().empty(), "what is no HTTP is closed without a word");
  } else if (grpc.http_server.ok()) {
    CheckTunnel(loop, *client, listening, input, choices);
  } else {
    hear_all();
    CheckApology(client->heard(), problem);
  }
  Require(input.starts_with("PRI ") || !grpc.socket, "only HTTP/2 goes to the service");
  grpc.socket.reset();
  client.reset();
  loop.TurnUntil([&] { return slot.use_count() == 1; });
}

}  // namespace fuzz
}  // namespace sidecar
