// The PD port: a connection goes the way that its first bytes say, and loses none of them.
#pragma once

#include "proxy/log.h"
#include "proxy/pd/front_door.h"
#include "tests/fuzz/far_end.h"

namespace sidecar {
namespace fuzz {

// Keeps what it is served, in place of speaking HTTP/2.
class GrpcStandIn final : public Service {
 public:
  using Service::Service;

  std::unique_ptr<Socket> socket;
  std::string received;

 private:
  std::unique_ptr<Call> NewCall(CallStart /*start*/) override { std::abort(); }
  const Address& server() const override { std::abort(); }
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
  PdView pd{.problem = std::string(input.substr(input.size() / 2))};
  if (choices() % 4 != 0) pd.route.address = LocalAddressOf(listening.get()).value();
  GrpcStandIn grpc(loop);
  FrontDoor door(grpc, pd);

  std::array<int, 2> pair{};
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.data()) == 0,
          "the target has a socket pair");
  const int smallest = 1;
  setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &smallest, sizeof smallest);
  std::optional<FarEnd> client(std::in_place, Fd(pair[0]));
  const auto lease = std::make_shared<int>();
  door.Admit(Fd(pair[1]), lease);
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
  } else if (pd.route.known()) {
    CheckTunnel(loop, *client, listening, input, choices);
  } else {
    hear_all();
    CheckApology(client->heard(), pd.problem);
  }
  Require(input.starts_with("PRI ") || !grpc.socket, "only HTTP/2 goes to the service");
  grpc.socket.reset();
  client.reset();
  loop.TurnUntil([&] { return lease.use_count() == 1; });
}

}  // namespace fuzz

// In place of service.cc, which would bring the whole relay with it.
// NOLINTNEXTLINE(misc-definitions-in-headers)
void Service::Serve(std::unique_ptr<Socket> client, std::shared_ptr<void> /*lease*/,
                    std::string_view first_bytes) {
  auto& grpc = static_cast<fuzz::GrpcStandIn&>(*this);
  grpc.received = first_bytes;
  grpc.socket = std::move(client);
  grpc.socket->Watch([&grpc] { grpc.received += grpc.socket->Read().value(); }, [] {});
}

}  // namespace sidecar
