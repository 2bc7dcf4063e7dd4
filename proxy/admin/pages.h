// The admin API's JSON. docs/admin.md describes each field.
#pragma once

#include "proxy/admin/admin_server.h"
#include "proxy/admin/journal.h"
#include "proxy/control/steering.h"

namespace sidecar {

Page StoresPage(const StoreDirectory& directory, const Steering& steering);
Page FeedsPage(const FeedBoard& board);
Page CapturesPage(CaptureDesk& desk);
Page InterventionsPage(const Journal& journal);

}  // namespace sidecar
