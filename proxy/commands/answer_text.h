// One sidecar's answers, for a terminal.
#pragma once

#include <string>

#include "health/incidents.h"
#include "proxy/commands/table.h"
#include "proxy/json.h"

namespace sidecar {

// `status` also has the lists of stores and clients.
std::string StatusText(const Json& status);
std::string StoresText(const Json& stores);
std::string InterventionsText(const Json& page);
std::string SettingsText(const Json& page);

std::vector<Incident> IncidentsIn(const Json& page);
// `seen_by` has an entry for each incident, or none.
std::string IncidentsText(const std::vector<Incident>& incidents,
                          const std::vector<std::string>& seen_by = {});

}  // namespace sidecar
