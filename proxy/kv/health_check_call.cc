#include "proxy/kv/health_check_call.h"

#include <fmt/format.h>

#include "proxy/kv/kv_adapter.h"
#include "routing/request/rules.h"

namespace sidecar {
namespace {

constexpr std::string_view kServing = "\x08\x01";  // HealthCheckResponse{status: SERVING}

}  // namespace

HealthCheckCall::HealthCheckCall(CallStart start, StoreService& store)
    : Call(std::move(start)), Swept(store.adapter().sweeper()), store_(store) {}

Instant HealthCheckCall::Sweep(bool /*all*/) {
  const HealthAnswer answer =
      AnswerHealthCheck(store_.treatment(), store_.HasFailedReplicaRead(), asked_at_, loop().Now());
  if (answer == HealthAnswer::kServing) FinishWithReply(kServing);
  if (answer == HealthAnswer::kFailure)
    Finish(absl::UnavailableError(fmt::format("store {} is down", store_.view().id)));
  return finished() ? kNever : loop().Now() + 1s;
}

}  // namespace sidecar
