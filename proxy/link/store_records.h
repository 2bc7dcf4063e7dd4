#pragma once

#include <optional>
#include <string>

#include "proto/address.h"
#include "proto/ids.h"
#include "proto/meta.pb.h"

namespace sidecar {

// What PD says of one TiKV store.
struct StoreRecord {
  StoreId id = 0;
  std::string address;
  std::string version;
  bool tombstone = false;
  std::optional<Address> status;  // Where TiDB would dial its HTTP server.
};

// Nothing for TiFlash. TiDB hands its addresses to other TiFlash nodes, which dial them, so they
// must stay real.
std::optional<StoreRecord> TikvRecordOf(const pb::Store& store);

// Whether a client that is told `listener_host` for this store must be told it for the status
// server too. Where a store's two hosts differ, TiDB and BR join one's host with the other's port.
bool NeedsStatusRelay(const pb::Store& store, const std::string& listener_host);

}  // namespace sidecar
