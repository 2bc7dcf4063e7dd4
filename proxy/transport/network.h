#pragma once

#include <memory>

#include "proto/address_map.h"

namespace sidecar {

class Credentials;

// How new connections are made. It is replaced whole when the settings or the certificates change.
struct Network {
  std::shared_ptr<const Credentials> credentials;  // Null without TLS.
  AddressMap address_map;
};

}  // namespace sidecar
