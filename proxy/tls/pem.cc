#include "proxy/tls/pem.h"

#include <arpa/inet.h>
#include <fmt/chrono.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

namespace sidecar {
namespace {

std::unique_ptr<BIO, FreeWith<BIO_free>> Reader(const std::string& text) {
  return std::unique_ptr<BIO, FreeWith<BIO_free>>(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// OpenSSL would otherwise ask the terminal.
int NoPassword(char* /*password*/, int /*size*/, int /*writing*/, void* /*argument*/) { return -1; }

WallTime TimeOf(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return WallTime(std::chrono::seconds(timegm(&parts)));
}

// OpenSSL takes a cut-off opening line for a comment.
bool EndsInsideOpeningLine(std::string_view pem) {
  const std::string_view last_line = pem.substr(pem.rfind('\n') + 1);
  return !last_line.empty() &&
         std::string_view("-----BEGIN CERTIFICATE-----").starts_with(last_line);
}

}  // namespace

absl::StatusOr<std::vector<Certificate>> ParseCertificates(const std::string& pem) {
  const auto reader = Reader(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next);
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (!at_end || EndsInsideOpeningLine(pem)) {
    return absl::InvalidArgumentError("it is truncated or damaged");
  }
  if (certificates.empty())
    return absl::InvalidArgumentError("it holds no certificate in PEM form");
  return certificates;
}

absl::StatusOr<PrivateKey> ParsePrivateKey(const std::string& pem) {
  PrivateKey key(PEM_read_bio_PrivateKey(Reader(pem).get(), nullptr, NoPassword, nullptr));
  ERR_clear_error();
  if (key) return key;
  if (pem.find("ENCRYPTED") != std::string::npos) {
    return absl::InvalidArgumentError("it is encrypted; save it without a password, as TiKV needs");
  }
  return absl::InvalidArgumentError(pem.find("PRIVATE KEY") == std::string::npos
                                        ? "it holds no private key in PEM form"
                                        : "it is truncated or damaged");
}

std::string CertifiedName(std::string_view host) {
  if (host.size() > 1 && host.ends_with('.')) host.remove_suffix(1);
  return std::string(host);
}

absl::Status CheckValidNow(const X509& certificate) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (now > ExpiryOf(certificate)) {
    return absl::InvalidArgumentError("it expired at " + DateText(ExpiryOf(certificate)));
  }
  if (const WallTime start = TimeOf(X509_get0_notBefore(&certificate)); now < start) {
    return absl::InvalidArgumentError("it is not valid until " + DateText(start));
  }
  return absl::OkStatus();
}

absl::Status CheckFitForClient(X509& certificate) {
  if ((X509_get_extended_key_usage(&certificate) & XKU_SSL_CLIENT) != 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "it lacks the extended key usage clientAuth, so PD and TiKV would refuse it");
}

absl::Status CheckFitForServer(X509& certificate, const std::string& host) {
  std::string lacks;
  if ((X509_get_extended_key_usage(&certificate) & XKU_SSL_SERVER) == 0) {
    lacks = "the extended key usage serverAuth";
  }
  // Go's clients never look at the common name.
  constexpr int kNotAnIp = -2;
  const int by_ip = X509_check_ip_asc(&certificate, host.c_str(), 0);
  if (by_ip == kNotAnIp ? X509_check_host(&certificate, host.data(), host.size(),
                                          X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, nullptr) != 1
                        : by_ip != 1) {
    lacks += fmt::format("{}{} SAN for {}", lacks.empty() ? "" : " and ",
                         by_ip == kNotAnIp ? "a DNS" : "an IP", host);
  }
  if (lacks.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format(
      "it lacks {}, so clients would refuse it. Give the listeners a certificate of their own with "
      "listen-cert and listen-key, and set advertise-host to a name that it has",
      lacks));
}

WallTime ExpiryOf(const X509& certificate) { return TimeOf(X509_get0_notAfter(&certificate)); }

std::string DateText(WallTime time) {
  return fmt::format("{:%FT%TZ}",
                     fmt::gmtime(static_cast<std::time_t>(time.time_since_epoch().count())));
}

std::string CommonNameOf(const X509& certificate) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  if (size < 0) return "";
  std::string name(text, text + size);
  OPENSSL_free(text);
  return name;
}

std::vector<std::string> AlternativeNamesOf(const X509& certificate) {
  const std::unique_ptr<GENERAL_NAMES, FreeWith<GENERAL_NAMES_free>> entries(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> names;
  for (int i = 0; i < sk_GENERAL_NAME_num(entries.get()); ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(entries.get(), i), &type));
    if (type != GEN_DNS && type != GEN_URI && type != GEN_EMAIL && type != GEN_IPADD) continue;
    const unsigned char* bytes = ASN1_STRING_get0_data(value);
    const int size = ASN1_STRING_length(value);
    if (type != GEN_IPADD) {
      names.emplace_back(bytes, bytes + size);
    } else if (std::array<char, INET6_ADDRSTRLEN> text{};
               size == sizeof(in_addr) || size == sizeof(in6_addr)) {
      names.emplace_back(
          inet_ntop(size == sizeof(in_addr) ? AF_INET : AF_INET6, bytes, text.data(), text.size()));
    }
  }
  return names;
}

std::string TakeOpenSslError() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "an unknown error in OpenSSL" : reason;
}

}  // namespace sidecar
