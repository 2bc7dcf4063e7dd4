#include "proxy/tls/tls_session.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <array>

#include "proxy/transport/tallies.h"

namespace sidecar {
namespace {

constexpr size_t kEncryptBatchBytes = size_t{256} * 1024;

TlsSession& SessionOf(BIO* bio) { return *static_cast<TlsSession*>(BIO_get_data(bio)); }

}  // namespace

TlsSession::TlsSession(Credentials::Shared credentials) : credentials_(std::move(credentials)) {
  Start(credentials_->for_listening());
  SSL_set_accept_state(ssl_.get());
}

TlsSession::TlsSession(Credentials::Shared credentials, const std::string& host, bool http2)
    : credentials_(std::move(credentials)) {
  Start(credentials_->for_dialling());
  SSL* ssl = ssl_.get();
  SSL_set_connect_state(ssl);
  const std::string name = CertifiedName(host);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name.c_str()) != 1) {
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (SSL_set1_host(ssl, name.c_str()) != 1) throw std::bad_alloc();
    SSL_set_tlsext_host_name(ssl, name.c_str());
  }
  const std::string_view protocol = http2 ? "\2h2" : "\10http/1.1";
  SSL_set_alpn_protos(ssl, reinterpret_cast<const unsigned char*>(protocol.data()),
                      static_cast<unsigned>(protocol.size()));
  ERR_clear_error();
  Check(SSL_do_handshake(ssl));
}

std::string_view TlsSession::Decrypt(std::string_view input, std::span<char> plain) {
  input_ = input;
  size_t size = 0;
  // SSL_get_error would take what gRPC or anyone else left on this thread for this call's failure.
  if (ERR_peek_error() != 0) ERR_clear_error();
  // OpenSSL reads no further than the record that it is at, so nothing whole is left inside it.
  while (status_.ok() && !input_.empty()) {
    const int count =
        SSL_read(ssl_.get(), plain.data() + size, static_cast<int>(plain.size() - size));
    if (count > 0) {
      size += static_cast<size_t>(count);
      heard_data_ = true;
    } else {
      Check(count);
    }
  }
  input_ = {};
  return {plain.data(), size};
}

void TlsSession::Encrypt(ByteQueue& plain) {
  while (!plain.empty() && output_.size() < kEncryptBatchBytes) {
    std::array<char, kTlsRecordBytes> scratch;  // Filled by Front.
    const std::string_view record = plain.Front(scratch);
    if (SSL_write(ssl_.get(), record.data(), static_cast<int>(record.size())) <= 0) {
      status_ = absl::UnavailableError("TLS: " + TakeOpenSslError());
      return;
    }
    plain.Drop(record.size());
  }
}

void TlsSession::SayGoodbye() {
  if (established()) SSL_shutdown(ssl_.get());
  ERR_clear_error();
}

const BIO_METHOD* TlsSession::Memory() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tikv-sidecar");
    BIO_meth_set_read(method, [](BIO* bio, char* out, int room) {
      std::string_view& input = SessionOf(bio).input_;
      BIO_clear_retry_flags(bio);
      if (input.empty()) {
        BIO_set_retry_read(bio);
        return -1;
      }
      const size_t count = input.copy(out, static_cast<size_t>(room));
      input.remove_prefix(count);
      return static_cast<int>(count);
    });
    BIO_meth_set_write(method, [](BIO* bio, const char* data, int size) {
      SessionOf(bio).output_.Append(std::string_view(data, static_cast<size_t>(size)));
      return size;
    });
    BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return method;
  }();
  return kMethod;
}

void TlsSession::Start(SSL_CTX* context) {
  ssl_.reset(SSL_new(context));
  BIO* bio = ssl_ ? BIO_new(Memory()) : nullptr;
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

void TlsSession::Check(int result) {
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return;
  if (error == SSL_ERROR_ZERO_RETURN) {
    status_ = absl::OutOfRangeError("the connection was closed");
    return;
  }
  std::string cause = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_WRONG_VERSION_NUMBER
                          ? "the peer does not speak TLS"
                          : TakeOpenSslError();
  ERR_clear_error();
  if (const auto verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
    cause =
        std::string("the peer's certificate is refused: ") + X509_verify_cert_error_string(verdict);
  }
  status_ = absl::UnavailableError("TLS: " + cause);
  // Under TLS 1.3 a client hears that it was refused only after its own side of the handshake.
  if (heard_data_) return;
  ++(SSL_is_server(ssl_.get()) == 1 ? tallies.client_handshakes_failed
                                    : tallies.upstream_handshakes_failed);
}

}  // namespace sidecar
