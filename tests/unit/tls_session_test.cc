#include "proxy/tls/tls_session.h"

#include <gtest/gtest.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

namespace sidecar {
namespace {

std::string PemFrom(auto write) {
  const std::unique_ptr<BIO, FreeWith<BIO_free>> memory(BIO_new(BIO_s_mem()));
  write(memory.get());
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

// A certificate for 127.0.0.1 that is its own authority.
Credentials::Shared SelfSignedCredentials() {
  const PrivateKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"));
  const Certificate certificate(X509_new());
  X509* made = certificate.get();
  X509_set_version(made, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(made), -3600);
  X509_gmtime_adj(X509_getm_notAfter(made), 3600);
  X509_set_pubkey(made, key.get());
  const std::unique_ptr<X509_EXTENSION, FreeWith<X509_EXTENSION_free>> names(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "critical,IP:127.0.0.1"));
  X509_add_ext(made, names.get(), -1);
  X509_sign(made, key.get(), nullptr);

  PemFiles files;
  files.ca = files.cert = PemFrom([&](BIO* out) { PEM_write_bio_X509(out, made); });
  files.key = PemFrom([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  Options options;
  options.tls.ca = "ca";
  options.advertise_host = "127.0.0.1";
  return Credentials::Load(options, files).value();
}

// Hands over all of one side's output, a byte at a time, and returns what it decrypts to.
std::string Trickle(TlsSession& from, TlsSession& to, bool with_stray_errors = false) {
  std::string heard;
  std::vector<char> plain(3 * kTlsRecordBytes);
  for (char byte = 0; !from.output().empty(); from.output().Drop(1)) {
    if (with_stray_errors) ERR_raise(ERR_LIB_PEM, PEM_R_NO_START_LINE);
    heard += to.Decrypt(from.output().Front({&byte, 1}), plain);
  }
  return heard;
}

TEST(TlsSession, AnErrorThatOthersLeftOnTheThreadBreaksNothing) {
  const Credentials::Shared credentials = SelfSignedCredentials();
  TlsSession server(credentials);
  TlsSession client(credentials, "127.0.0.1", true);
  Trickle(client, server);
  Trickle(server, client);
  Trickle(client, server);
  ASSERT_TRUE(server.established()) << server.status() << client.status();

  ByteQueue message;
  message.Append(std::string_view("a message"));
  client.Encrypt(message);
  EXPECT_EQ(Trickle(client, server, true), "a message");
  EXPECT_EQ(server.status(), absl::OkStatus());
}

}  // namespace
}  // namespace sidecar
