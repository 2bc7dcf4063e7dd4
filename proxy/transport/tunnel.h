// Carries bytes between a client and a server without reading them. Each direction holds at most
// one read, and stops reading until that is written.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "proxy/transport/dialer.h"
#include "proxy/transport/socket.h"

namespace sidecar {

class Tunnel {
 public:
  using Apology = std::string (*)(std::string_view cause);

  // `first_bytes` were read from the client already. `on_closed` must retire this, not destroy it.
  Tunnel(Loop& loop, std::unique_ptr<Socket> client, std::string_view first_bytes, Task on_closed);
  Tunnel(Tunnel&&) = delete;

  // One of these two must follow. If the server cannot be reached, the client gets the apology.
  void Connect(const Address& server, Apology apology);
  void Refuse(std::string_view last_words);

  // Between a response and the next request, as a server closes a connection that it kept alive.
  void CloseWhenQuiet();
  bool IsQuiet() const;
  std::string PeerName() const { return client_.socket->PeerName(); }

 private:
  struct End {
    std::unique_ptr<Socket> socket;
    ByteQueue unwritten;
    bool read_all = false;

    bool written() const { return unwritten.empty() && !(socket && socket->blocked()); }
  };

  void Watch(End& end, End& other);
  void Read(End& from, End& to);
  void Write(End& from, End& to);
  void Close();

  Loop& loop_;
  Task on_closed_;
  End client_;
  End server_;
  std::optional<Dialer> dialer_;
  Timer linger_{loop_, [this] { Close(); }};
  Timer quiet_{loop_, [this] { CloseWhenQuiet(); }};
  Instant answered_at_ = kNever;  // kNever while the client has had the last word.
  bool closed_ = false;
};

}  // namespace sidecar
