// An incident as JSON and in words. The state file, the admin address, the log and the commands
// share these, so they cannot disagree.
#pragma once

#include <optional>
#include <string>

#include "health/incidents.h"
#include "proxy/json.h"

namespace sidecar {

Json JsonOf(const Incident& incident);
std::optional<Incident> IncidentOf(const Json& json);

// "store 4", or "PD".
std::string SubjectText(StoreId store);
// "12 redirected, 3 failed", and what observe mode would have done.
std::string RequestsText(const Incident& incident);
// To a tenth of a second, and more coarsely once it is long.
std::string SpanText(uint64_t milliseconds);

}  // namespace sidecar
