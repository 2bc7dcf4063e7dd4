#include "proxy/link/store_records.h"

#include <algorithm>

#include "proxy/transport/socket_address.h"

namespace sidecar {
namespace {

bool IsLocal(const std::string& host) {
  const std::optional<std::string> ip = IpAddressOf(host);
  return ip ? IsLoopback(*ip) || IsWildcard(*ip) : host == "localhost";
}

std::optional<Address> StatusAddressOf(const pb::Store& store) {
  const absl::StatusOr<Address> address = ParseAddress(store.address());
  const absl::StatusOr<Address> status = ParseAddress(store.status_address());
  if (!address.ok() || !status.ok()) return std::nullopt;
  return IsLocal(status->host) && !IsLocal(address->host) ? Address{address->host, status->port}
                                                          : *status;
}

}  // namespace

std::optional<StoreRecord> TikvRecordOf(const pb::Store& store) {
  const bool tiflash = std::ranges::any_of(store.labels(), [](const pb::Store::Label& label) {
    return label.key() == "engine" && label.value().starts_with("tiflash");
  });
  if (tiflash || store.id() == 0) return std::nullopt;
  return StoreRecord{store.id(), store.address(), store.version(),
                     store.state() == pb::Store::TOMBSTONE, StatusAddressOf(store)};
}

// The real address is kept wherever it works, since TiDB matches it with Prometheus's instances.
bool NeedsStatusRelay(const pb::Store& store, const std::string& listener_host) {
  const std::optional<Address> status = StatusAddressOf(store);
  if (!status) return false;
  if (IsLocal(listener_host)) return !IsLocal(status->host);
  // A name may resolve to loopback.
  return !IpAddressOf(listener_host) || IsLocal(ParseAddress(store.status_address())->host);
}

}  // namespace sidecar
