#include "proxy/lifecycle/certificate_watch.h"

#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr Duration kReadPeriod = 500ms;

}  // namespace

void CertificateWatch::Use(const Credentials::Shared& credentials) {
  control_.SetNetwork(std::make_shared<Network>(Network{credentials, options_.address_map}));
  if (!credentials) return;
  last_read_ = absl::UnknownError("not read yet");  // A read under way may be of the former files.
  control_.metrics().expiries = credentials->expiries();
  timer_.FireIn(kReadPeriod);
}

void CertificateWatch::Poll() {
  timer_.FireIn(kReadPeriod);
  if (std::exchange(reading_, true)) return;
  reader_.Run([tls = options_.tls] { return PemFiles::Read(tls); },
              std::bind_front(&CertificateWatch::OnRead, this));
}

void CertificateWatch::OnRead(const absl::StatusOr<PemFiles>& files) {
  reading_ = false;
  // A file that is cut between two certificates looks whole, so it must have stopped changing.
  if (std::exchange(last_read_, files) != files) return;
  if (files.ok() && *files == control_.loop().network()->credentials->files()) {
    last_refusal_.clear();
    control_.metrics().certificate_reloads.last = absl::OkStatus();
    return;
  }
  // The same files are tried again and again, since one that is not valid yet will be.
  const absl::StatusOr<Credentials::Shared> credentials =
      files.ok() ? Credentials::Load(options_, *files) : files.status();
  const std::string refusal = MessageOf(credentials.status());
  if (std::exchange(last_refusal_, refusal) == refusal && !credentials.ok()) return;
  control_.metrics().certificate_reloads.Count(credentials.status());
  if (!credentials.ok()) {
    spdlog::warn("certificates: keeping the ones in use: {}", refusal);
    return;
  }
  Use(*credentials);
  spdlog::info("certificates: loaded, and cert is valid until {}",
               DateText((*credentials)->expiries().at("cert")));
}

}  // namespace sidecar
