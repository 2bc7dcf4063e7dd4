// The etcd calls that the capture rule has to see. None of them changes a byte or delays a reply.
#pragma once

#include "proxy/etcd/shared_captures.h"
#include "proxy/pd/pd_call.h"

namespace sidecar {

// Null, with `start` untouched, for any other method.
std::unique_ptr<Call> NewLeaseCall(CallStart& start, std::string_view path, PdService& pd,
                                   SharedCaptures& captures);

}  // namespace sidecar
