// TLS for one connection, from memory to memory. The socket does the system calls, so that many
// records take one, where OpenSSL by itself would make one or two for each.
#pragma once

#include <span>

#include "proxy/tls/credentials.h"
#include "proxy/transport/byte_queue.h"

namespace sidecar {

inline constexpr size_t kTlsRecordBytes = 16'384;

class TlsSession {
 public:
  // As the server.
  explicit TlsSession(Credentials::Shared credentials);
  // As the client of a server that must prove to be `host`. Its first message is in output().
  TlsSession(Credentials::Shared credentials, const std::string& host, bool http2);
  TlsSession(TlsSession&&) = delete;

  // Takes all of `input`, and returns the start of `plain`, which must be two records longer.
  std::string_view Decrypt(std::string_view input, std::span<char> plain);
  // Moves records from `plain` to output() until that holds enough for one write.
  void Encrypt(ByteQueue& plain);
  void SayGoodbye();

  ByteQueue& output() { return output_; }
  bool established() const { return SSL_is_init_finished(ssl_.get()) == 1; }
  // Why nothing more can be read: OutOfRange after the peer's goodbye.
  const absl::Status& status() const { return status_; }

 private:
  static const BIO_METHOD* Memory();

  void Start(SSL_CTX* context);
  void Check(int result);

  Credentials::Shared credentials_;
  std::unique_ptr<SSL, FreeWith<SSL_free>> ssl_;
  std::string_view input_;
  ByteQueue output_{size_t{32} * 1024};
  absl::Status status_;
  bool heard_data_ = false;
};

}  // namespace sidecar
