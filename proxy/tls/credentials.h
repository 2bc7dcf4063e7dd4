// The sidecar's identity on both hops, and whom it trusts. A rotation makes a new one; connections
// keep the one that they began with.
#pragma once

#include <openssl/ssl.h>

#include <map>

#include "proxy/options.h"
#include "proxy/tls/pem.h"

namespace sidecar {

inline constexpr size_t kMaxPemBytes = size_t{1} << 20U;

// The contents of the files that TlsOptions names.
struct PemFiles {
  static absl::StatusOr<PemFiles> Read(const TlsOptions& tls);

  bool operator==(const PemFiles&) const = default;

  std::string ca;
  std::string cert;
  std::string key;
  std::string listen_cert;
  std::string listen_key;
};

// Immutable, and so for any thread.
class Credentials {
 public:
  using Shared = std::shared_ptr<const Credentials>;

  // Null without TLS. An error names the setting, its file, and what is wrong with it.
  static absl::StatusOr<Shared> Load(const Options& options);
  static absl::StatusOr<Shared> Load(const Options& options, PemFiles files);

  SSL_CTX* for_dialling() const { return dialling_.get(); }
  // Null if the listeners are plaintext.
  SSL_CTX* for_listening() const { return listening_.get(); }

  const PemFiles& files() const { return files_; }
  // By setting. That of a chain is its first to expire, and that of the CA file its last.
  const std::map<std::string, WallTime>& expiries() const { return expiries_; }

 private:
  using Context = std::unique_ptr<SSL_CTX, FreeWith<SSL_CTX_free>>;
  struct Identity;

  static int VerifyClient(X509_STORE_CTX* verification, void* self);
  absl::StatusOr<Context> NewContext(const std::vector<Certificate>& authorities,
                                     const Identity& identity);
  absl::Status SetUpListening(const Options& options, const std::vector<Certificate>& authorities);

  PemFiles files_;
  AllowedNames allowed_names_;
  std::map<std::string, WallTime> expiries_;
  Context dialling_;
  Context listening_;
};

}  // namespace sidecar
