#pragma once

#include "proxy/admin/admin_server.h"
#include "proxy/control/control_loop.h"

namespace sidecar {

AdminServer::Routes AdminRoutesOf(ControlLoop& control);

}  // namespace sidecar
