// Which adapter takes each method. This is the one place that knows all four.
#pragma once

#include <memory>

#include "proxy/kv/store_service.h"
#include "proxy/pd/pd_service.h"

namespace sidecar {

std::unique_ptr<Call> NewStoreCall(CallStart start, StoreService& store);
std::unique_ptr<Call> NewPdCall(CallStart start, PdService& pd);

}  // namespace sidecar
