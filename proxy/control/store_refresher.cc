#include "proxy/control/store_refresher.h"

#include <random>

namespace sidecar {
namespace {

constexpr Duration kCalmPeriod = 10s;
constexpr Duration kQuickPeriod = 2s;
constexpr Duration kQuickFor = 2min;

}  // namespace

StoreRefresher::StoreRefresher(Loop& loop, PdClient& pd, StoreDirectory& directory,
                               Task on_first_list)
    : loop_(loop),
      pd_(pd),
      directory_(directory),
      on_first_list_(std::move(on_first_list)),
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
    outcome_ = records.status();
    const auto finish = [this] {
      out_ = false;
      Plan();
    };
    if (!records.ok()) {
      finish();
      return;
    }
    directory_.Reconcile(pd_.view().cluster, *std::move(records), asked_at, [this, finish] {
      if (!std::exchange(ever_succeeded_, true)) on_first_list_();
      finish();
    });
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
