#include "proxy/control/release.h"

#include "proxy/log.h"
#include "proxy/tls/credentials.h"

namespace sidecar {
namespace {

constexpr Duration kSurveyPeriod = 250ms;
// A client that was sent away and did not leave is back within this.
constexpr Duration kCalm = 3s;
// An idle client of the previous server connects again only at its next look for PD's members.
constexpr Duration kSlowestLook = 65s;

}  // namespace

Release::Release(Loop& loop, WorkerPool& workers, bool may_have_clients)
    : loop_(loop),
      workers_(workers),
      complete_at_(loop.Now() + (may_have_clients ? kSlowestLook : 0s)) {}

absl::Status Release::Set(bool released, const Network& network) {
  if (released == begun_) return absl::OkStatus();
  if (released && !network.address_map.Entries().empty()) {
    return absl::FailedPreconditionError(
        "address-map is set, so clients may not reach the addresses that PD gives");
  }
  if (released && network.credentials && network.credentials->for_listening() == nullptr) {
    return absl::FailedPreconditionError(
        "with insecure-plaintext-clients, clients lack the TLS that the cluster needs");
  }
  spdlog::info(released ? "releasing: clients are told the cluster's real addresses"
                        : "no longer releasing: clients are told the sidecar's addresses");
  begun_ = released;
  complete_ = false;
  complete_at_ = std::max(complete_at_, loop_.Now() + kCalm);
  remaining_.clear();
  workers_.Tell([released](Worker& worker) { worker.pd().SetReleased(released); });
  Survey();
  return absl::OkStatus();
}

void Release::Survey() {
  if (!begun_ || workers_to_answer_ > 0) return;
  workers_to_answer_ = workers_.size();
  workers_.Tell([this](Worker& worker) {
    std::vector<ClientConnection> connections;
    worker.ForEachService([&](Service& service) { service.Survey(connections); });
    loop_.Post([this, connections = std::move(connections)] { OnSurveyed(connections); });
  });
}

void Release::OnSurveyed(std::vector<ClientConnection> connections) {
  std::ranges::move(connections, std::back_inserter(surveyed_));
  if (--workers_to_answer_ > 0) return;
  remaining_ = std::exchange(surveyed_, {});
  std::ranges::sort(remaining_, {}, &ClientConnection::store);
  if (!remaining_.empty()) complete_at_ = std::max(complete_at_, loop_.Now() + kCalm);
  const bool was_complete = std::exchange(complete_, loop_.Now() >= complete_at_);
  if (complete() && !was_complete) spdlog::info("released: no client is left");
  timer_.FireIn(kSurveyPeriod);
}

}  // namespace sidecar
