#include "proxy/control/store_refresher.h"

#include <random>

namespace sidecar {
namespace {

constexpr Duration kCalmPeriod = 10s;
constexpr Duration kQuickPeriod = 2s;
constexpr Duration kQuickFor = 2min;

}  // namespace

StoreRefresher::StoreRefresher(Loop& loop, PdClient& pd, StoreDirectory& directory)
    : loop_(loop),
      pd_(pd),
      directory_(directory),
      jitter_(std::random_device()()),
      hurried_at_(loop.Now()) {}

void StoreRefresher::Hurry() {
  hurried_at_ = loop_.Now();
  wanted_now_ = true;
  if (!out_) Plan();
}

void StoreRefresher::Refresh() {
  const Instant asked_at = loop_.Now();
  budget_.Reserve(asked_at, kNever);
  wanted_now_ = false;
  out_ = true;
  pd_.GetStores([this, asked_at](absl::StatusOr<std::vector<StoreRecord>> records) {
    out_ = false;
    outcome_ = records.status();
    if (records.ok()) {
      ever_succeeded_ = true;
      directory_.Reconcile(pd_.view().cluster, *std::move(records), asked_at);
    }
    Plan();
  });
}

void StoreRefresher::Plan() {
  if (wanted_now_) {
    timer_.FireAt(budget_.next_token());
  } else {
    const bool quick = !ever_succeeded_ || loop_.Now() < hurried_at_ + kQuickFor;
    timer_.FireIn(jitter_.Around(quick ? kQuickPeriod : kCalmPeriod));
  }
}

}  // namespace sidecar
