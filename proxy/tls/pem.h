// Certificates and keys as they lie in files, and the questions that an operator would ask of them.
#pragma once

#include <absl/status/statusor.h>
#include <openssl/x509.h>

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "proxy/transport/handles.h"

namespace sidecar {

using Certificate = std::unique_ptr<X509, FreeWith<X509_free>>;
using PrivateKey = std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>>;
using WallTime = std::chrono::sys_seconds;

// At least one. A file that is cut off inside its last certificate is refused. No error here names
// the file.
absl::StatusOr<std::vector<Certificate>> ParseCertificates(const std::string& pem);
absl::StatusOr<PrivateKey> ParsePrivateKey(const std::string& pem);

// `host` as a certificate and a handshake name it: without the dot that ends an absolute name.
std::string CertifiedName(std::string_view host);

absl::Status CheckValidNow(const X509& certificate);
absl::Status CheckFitForClient(X509& certificate);
absl::Status CheckFitForServer(X509& certificate, const std::string& host);

WallTime ExpiryOf(const X509& certificate);
std::string DateText(WallTime time);
std::string CommonNameOf(const X509& certificate);
// Its DNS names, URIs, e-mail addresses and IP addresses, as text.
std::vector<std::string> AlternativeNamesOf(const X509& certificate);

// The cause of this thread's last failure in OpenSSL, whose queue of errors it empties.
std::string TakeOpenSslError();

}  // namespace sidecar
