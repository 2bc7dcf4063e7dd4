#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "proto/ids.h"
#include "proto/meta.pb.h"

namespace sidecar {

// What PD says of one TiKV store.
struct StoreRecord {
  StoreId id = 0;
  std::string address;
  std::string version;
  bool tombstone = false;
};

// Nothing for TiFlash. TiDB hands its addresses to other TiFlash nodes, which dial them, so they
// must stay real.
inline std::optional<StoreRecord> TikvRecordOf(const pb::Store& store) {
  const bool tiflash = std::ranges::any_of(store.labels(), [](const pb::Store::Label& label) {
    return label.key() == "engine" && label.value().starts_with("tiflash");
  });
  if (tiflash || store.id() == 0) return std::nullopt;
  return StoreRecord{store.id(), store.address(), store.version(),
                     store.state() == pb::Store::TOMBSTONE};
}

}  // namespace sidecar
