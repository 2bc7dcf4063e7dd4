// Takes up rotated certificates. It reads the files rather than wait for events on them, which
// works alike for a rewrite, a rename and Kubernetes' swapped links.
#pragma once

#include "proxy/control/control_loop.h"
#include "proxy/tls/credentials.h"

namespace sidecar {

class CertificateWatch {
 public:
  // `options` are those in force, and may change.
  CertificateWatch(ControlLoop& control, const Options& options, Background& reader)
      : control_(control), options_(options), reader_(reader) {}

  // New connections are made with these from now on. Null without TLS.
  void Use(const Credentials::Shared& credentials);

 private:
  void Poll();
  void OnRead(const absl::StatusOr<PemFiles>& files);

  ControlLoop& control_;
  const Options& options_;
  Background& reader_;
  bool reading_ = false;
  absl::StatusOr<PemFiles> last_read_;
  std::string last_refusal_;
  Timer timer_{control_.loop(), [this] { Poll(); }};
};

}  // namespace sidecar
