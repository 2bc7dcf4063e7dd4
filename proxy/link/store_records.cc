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

bool NeedsStatusRelay(const pb::Store& store, const std::string& listener_host) {
  const std::optional<Address> status = StatusAddressOf(store);
  return status && (status->host != listener_host ||
                    ParseAddress(store.status_address())->host != listener_host);
}

}  // namespace sidecar
