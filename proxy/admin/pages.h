// The admin API's JSON. docs/operators/admin.md describes each field.
#pragma once

#include "proxy/admin/page.h"
#include "proxy/control/control_loop.h"

namespace sidecar {

// The store must be in the directory.
Json StoreJson(ControlLoop& control, StoreId id);

Page StatusPage(ControlLoop& control, const Options& options);
Page SettingsPage(ControlLoop& control, const Options& options);
Page ClientsPage(const ClientCounts& clients);
Page IncidentsPage(ClusterId cluster, const std::vector<Incident>& incidents,
                   const AdminRequest& request);
Page StoresPage(ControlLoop& control);
Page ReleasePage(ControlLoop& control);
Page HistoryPage(ControlLoop& control);
Page FeedsPage(ControlLoop& control);
Page CapturesPage(ControlLoop& control);
Page InterventionsPage(ControlLoop& control, const AdminRequest& request);

}  // namespace sidecar
