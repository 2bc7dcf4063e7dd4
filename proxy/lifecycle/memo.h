// What a server passes on to the next, beside the state file: its terms, mode and pins.
#pragma once

#include "proxy/control/control_loop.h"
#include "proxy/json.h"

namespace sidecar {

Json MemoOf(const ControlLoop& control, const Options& options);
// Fails if these settings would serve the clients otherwise than they expect.
absl::Status CheckTerms(const Json& memo, const Options& options);
void ApplyMemo(const Json& memo, ControlLoop& control, const Options& options);
// After a crash, the settings come from a copy that does not say where each was written.
void RecallOrigins(const Json& memo, Options& options);

}  // namespace sidecar
