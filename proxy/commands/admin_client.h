#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "proto/address.h"
#include "proxy/json.h"

namespace sidecar {

// One request to a running sidecar, which blocks. With a `body` it is a POST. An answer without
// `expected_key` is some other program's.
absl::StatusOr<Json> CallAdmin(Address admin, const std::string& path, const char* expected_key,
                               const std::string& body = "");

}  // namespace sidecar
