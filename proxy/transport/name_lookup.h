// Resolves a host name as the client would: with getaddrinfo, which blocks, so on a thread of its
// own. libevent's resolver takes turns among the name servers, and so fails where only the first
// knows the cluster's zone.
#pragma once

#include <absl/status/statusor.h>
#include <netdb.h>

#include <memory>
#include <mutex>

#include "proto/address.h"
#include "proxy/transport/handles.h"

namespace sidecar {

inline constexpr size_t kMaxNameLookups = 256;

inline absl::Status StatusOfDial(int error) {
  return IsShortageOfThisHost(error) ? absl::ResourceExhaustedError(ErrorText(error))
                                     : absl::UnavailableError(ErrorText(error));
}

// Any thread may use it.
class NameLookup {
 public:
  // Joins the lookup of that address, if one is under way. An IP address is done at once.
  static absl::StatusOr<std::shared_ptr<const NameLookup>> Start(const Address& address);

  // Becomes readable once it is done, and stays so. It is not valid if there was no wait.
  const Fd& done() const { return done_; }
  // Only once it is done. The list lasts as long as this.
  absl::StatusOr<const addrinfo*> result() const;

 private:
  bool Run(const Address& address, int flags);

  Fd done_;
  mutable std::mutex mutex_;  // For all below.
  absl::Status status_;
  std::unique_ptr<addrinfo, FreeWith<freeaddrinfo>> addresses_;
};

}  // namespace sidecar
