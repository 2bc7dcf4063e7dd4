#include "proxy/tls/credentials.h"

#include <openssl/err.h>

#include <algorithm>
#include <span>

#include "proxy/files.h"
#include "proxy/log.h"
#include "proxy/tls/client_names.h"

namespace sidecar {
namespace {

struct PemFile {
  const char* setting;
  const std::filesystem::path& path;
  const std::string& text;

  absl::Status Blame(std::string_view cause) const {
    return absl::InvalidArgumentError(fmt::format("{} {}: {}", setting, path.string(), cause));
  }
  absl::Status Blame(const absl::Status& status) const {
    return status.ok() ? status : Blame(MessageOf(status));
  }
};

int ChooseProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  constexpr std::string_view kServed = "\2h2\10http/1.1";
  return SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                               reinterpret_cast<const unsigned char*>(kServed.data()),
                               kServed.size(), offered, offered_size) == OPENSSL_NPN_NEGOTIATED
             ? SSL_TLSEXT_ERR_OK
             : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

struct Credentials::Identity {
  PemFile certificates;
  PemFile key;
};

absl::StatusOr<PemFiles> PemFiles::Read(const TlsOptions& tls) {
  PemFiles files;
  for (const auto& [path, text] : {std::pair{&tls.ca, &files.ca},
                                   {&tls.cert, &files.cert},
                                   {&tls.key, &files.key},
                                   {&tls.listen_cert, &files.listen_cert},
                                   {&tls.listen_key, &files.listen_key}}) {
    if (path->empty()) continue;
    absl::StatusOr<std::string> read = ReadFile(*path, kMaxPemBytes);
    if (!read.ok()) return absl::InvalidArgumentError(read.status().message());
    *text = *std::move(read);
  }
  return files;
}

absl::StatusOr<Credentials::Shared> Credentials::Load(const Options& options) {
  if (!options.tls.upstream()) return Shared();
  absl::StatusOr<PemFiles> files = PemFiles::Read(options.tls);
  if (!files.ok()) return files.status();
  return Load(options, *std::move(files));
}

absl::StatusOr<Credentials::Shared> Credentials::Load(const Options& options, PemFiles files) {
  const TlsOptions& tls = options.tls;
  auto self = std::make_shared<Credentials>();
  self->files_ = std::move(files);

  const PemFile ca{"ca", tls.ca, self->files_.ca};
  const absl::StatusOr<std::vector<Certificate>> authorities = ParseCertificates(ca.text);
  if (!authorities.ok()) return ca.Blame(authorities.status());
  const X509& longest_lived = **std::ranges::max_element(
      *authorities, {}, [](const Certificate& each) { return ExpiryOf(*each); });
  self->expiries_[ca.setting] = ExpiryOf(longest_lived);
  // A bundle may hold a successor that is not valid yet.
  if (std::ranges::none_of(*authorities,
                           [](const auto& each) { return CheckValidNow(*each).ok(); })) {
    return ca.Blame(CheckValidNow(longest_lived));
  }

  const Identity own{{"cert", tls.cert, self->files_.cert}, {"key", tls.key, self->files_.key}};
  absl::StatusOr<Context> dialling = self->NewContext(*authorities, own);
  if (!dialling.ok()) return dialling.status();
  self->dialling_ = *std::move(dialling);
  absl::Status status =
      own.certificates.Blame(CheckFitForClient(*SSL_CTX_get0_certificate(self->for_dialling())));
  if (status.ok() && tls.for_clients()) status = self->SetUpListening(options, *authorities);
  if (!status.ok()) return status;
  return self;
}

absl::Status Credentials::SetUpListening(const Options& options,
                                         const std::vector<Certificate>& authorities) {
  const TlsOptions& tls = options.tls;
  const Identity identity =
      tls.listen_cert.empty()
          ? Identity{{"cert", tls.cert, files_.cert}, {"key", tls.key, files_.key}}
          : Identity{{"listen-cert", tls.listen_cert, files_.listen_cert},
                     {"listen-key", tls.listen_key, files_.listen_key}};
  absl::StatusOr<Context> context = NewContext(authorities, identity);
  if (!context.ok()) return context.status();
  listening_ = *std::move(context);
  allowed_names_ = tls.allowed_names;

  SSL_CTX_set_verify(for_listening(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_cert_verify_callback(for_listening(), VerifyClient, this);
  SSL_CTX_set_alpn_select_cb(for_listening(), ChooseProtocol, nullptr);
  return identity.certificates.Blame(CheckFitForServer(*SSL_CTX_get0_certificate(for_listening()),
                                                       CertifiedName(options.advertised().host)));
}

absl::StatusOr<Credentials::Context> Credentials::NewContext(
    const std::vector<Certificate>& authorities, const Identity& identity) {
  const PemFile& file = identity.certificates;
  const absl::StatusOr<std::vector<Certificate>> chain = ParseCertificates(file.text);
  if (!chain.ok()) return file.Blame(chain.status());
  const absl::StatusOr<PrivateKey> key = ParsePrivateKey(identity.key.text);
  if (!key.ok()) return identity.key.Blame(key.status());
  X509& leaf = *chain->front();
  if (X509_check_private_key(&leaf, key->get()) != 1) {
    ERR_clear_error();
    return identity.key.Blame("it does not match " + file.path.string());
  }
  if (absl::Status status = CheckValidNow(leaf); !status.ok()) return file.Blame(status);

  Context context(SSL_CTX_new(TLS_method()));
  bool accepted = context && SSL_CTX_use_certificate(context.get(), &leaf) == 1 &&
                  SSL_CTX_use_PrivateKey(context.get(), key->get()) == 1;
  WallTime& expiry = expiries_[file.setting] = ExpiryOf(leaf);
  for (const Certificate& issuer : std::span(*chain).subspan(1)) {
    accepted = accepted && SSL_CTX_add1_chain_cert(context.get(), issuer.get()) == 1;
    expiry = std::min(expiry, ExpiryOf(*issuer));
  }
  if (!accepted) return file.Blame(TakeOpenSslError());

  for (const Certificate& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
  }
  // Go and gRPC trust an intermediate in the file by itself, where OpenSSL would want its root.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  // A resumed session would skip the checks of a certificate that has since lost its standing.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

int Credentials::VerifyClient(X509_STORE_CTX* verification, void* self) {
  if (X509_verify_cert(verification) != 1) return 0;
  const auto& credentials = *static_cast<const Credentials*>(self);
  const absl::Status verdict = CheckClientName(
      *X509_STORE_CTX_get0_cert(verification),
      *SSL_CTX_get0_certificate(credentials.for_dialling()), credentials.allowed_names_);
  if (verdict.ok()) return 1;
  static ThrottledWarning warning;
  warning.Log(MessageOf(verdict));
  X509_STORE_CTX_set_error(verification, X509_V_ERR_CERT_REJECTED);
  return 0;
}

}  // namespace sidecar
