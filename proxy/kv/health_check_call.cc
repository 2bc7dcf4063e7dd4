#include "proxy/kv/health_check_call.h"

#include <fmt/format.h>

#include "proxy/kv/kv_adapter.h"
#include "routing/ladder.h"

namespace sidecar {
namespace {

constexpr std::string_view kServing = "\x08\x01";  // HealthCheckResponse{status: SERVING}

}  // namespace

HealthCheckCall::HealthCheckCall(CallStart start, StoreService& store)
    : Call(std::move(start)), store_(store) {
  store_.adapter().sweeper().Add(*this);
}

HealthCheckCall::~HealthCheckCall() { store_.adapter().sweeper().Remove(*this); }

bool HealthCheckCall::Sweep() {
  if (finished()) return false;
  const StoreView& view = store_.view();
  const Instant now = loop().Now();
  const bool passes =
      view.state != StoreState::kDown ||
      PassesHealthCheckWhileDown(view.cut_off, store_.HasFailedReplicaRead(), view.since, now);
  // In another mode, the client's next check goes to the store.
  if (store_.steers() && passes) {
    FinishWithReply(kServing);
  } else if (!store_.steers() || !HealthCheckWaits(view.cut_off, view.since, asked_at_, now)) {
    Finish(absl::UnavailableError(fmt::format("store {} is down", view.id)));
  }
  return !finished();
}

}  // namespace sidecar
