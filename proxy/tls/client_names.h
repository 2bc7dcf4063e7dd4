// Which of the authority's certificates may use the sidecar, and so act with its own.
#pragma once

#include <absl/status/status.h>

#include "proxy/options.h"
#include "proxy/tls/pem.h"

namespace sidecar {

// The error gives the client's name, and the setting that would admit it. `own` is the certificate
// that the cluster sees.
absl::Status CheckClientName(const X509& client, const X509& own, const AllowedNames& allowed);

}  // namespace sidecar
