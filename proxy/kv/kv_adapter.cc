#include "proxy/kv/kv_adapter.h"

#include "proxy/log.h"

namespace sidecar {

// Observe mode: runs the shadow of a request until that has recorded what it would have done.
class KvAdapter::Shadow {
 public:
  Shadow(KvAdapter& adapter, Request machine) : adapter_(adapter), machine_(std::move(machine)) {
    timer_.FireIn(0s);
  }

 private:
  void CarryOut(const Actions& actions) {
    timer_.FireAt(machine_.done() ? kNever : machine_.wake_at());
    if (machine_.done()) {
      adapter_.loop_.Retire(std::move(adapter_.shadows_.extract(this).mapped()));
      question_ = nullptr;
    } else if (!actions.empty()) {
      question_ = adapter_.Ask(machine_.question(), [this](const Whereabouts& whereabouts) {
        CarryOut(machine_.OnWhereabouts(whereabouts, adapter_.loop_.Now()));
      });
    }
  }

  KvAdapter& adapter_;
  Request machine_;
  OpenQuestion question_;
  Timer timer_{adapter_.loop_, [this] { CarryOut(machine_.OnTimer(adapter_.loop_.Now())); }};
};

KvAdapter::KvAdapter(Loop& loop, ControlLink& control, StoreService::Dispatch dispatch,
                     size_t worker_index)
    : loop_(loop),
      control_(control),
      dispatch_(std::move(dispatch)),
      last_ticket_(worker_index),
      context_{*this, control.held_requests} {}

void KvAdapter::Update(const StoreView& view) {
  std::unique_ptr<StoreService>& service = stores_[view.id];
  if (!service) service = std::make_unique<StoreService>(*this, view);
  service->Update(view);
  sweeper_.SweepAll();  // Requests that are inside a store may have somewhere better to go.
}

void KvAdapter::ForEachStore(absl::FunctionRef<void(Service&)> visit) {
  for (const auto& [id, service] : stores_) visit(*service);
}

void KvAdapter::PublishBacklogs() {
  for (const auto& [id, service] : stores_) {
    for (Experience* kind : service->traffic().kinds()) kind->PublishBacklog();
  }
}

StoreService* KvAdapter::FindStore(StoreId store) {
  const auto found = stores_.find(store);
  return found == stores_.end() || found->second->view().tombstone ? nullptr : found->second.get();
}

StoreService* KvAdapter::FindStoreAt(std::string_view address) {
  const absl::StatusOr<Address> parsed = ParseAddress(address);
  StoreService* by_real_address = nullptr;
  for (const auto& [id, service] : stores_) {
    const StoreView& view = service->view();
    if (view.tombstone) continue;
    if (view.listen == address) return service.get();
    if (parsed.ok() && view.address == *parsed) by_real_address = service.get();
  }
  return by_real_address;
}

OpenQuestion KvAdapter::Ask(const Question& question, OnWhereabouts on_answer) {
  // One that is held already asks again and again, and does wait.
  if (!question.known && control_.held_requests >= kMaxHeldRequests) {
    static ThrottledWarning warning;
    warning.Log(
        fmt::format("at the limit of {} held requests; further ones do not wait for a leader",
                    kMaxHeldRequests));
  }
  const Ticket ticket = last_ticket_ += kMaxWorkers;
  auto open = std::make_shared<OnWhereabouts>(std::move(on_answer));
  askers_[ticket] = open;
  if (!control_.Ask(ticket, question)) loop_.Post([this, ticket] { OnAnswer(ticket, {}); });
  return open;
}

void KvAdapter::OnAnswer(Ticket ticket, const Whereabouts& whereabouts) {
  if (const OpenQuestion open = askers_.extract(ticket).mapped().lock()) (*open)(whereabouts);
}

void KvAdapter::Observe(Request shadow) {
  if (shadows_.size() >= kMaxShadows) return;
  const auto added = std::make_shared<Shadow>(*this, std::move(shadow));
  shadows_[added.get()] = added;
}

void KvAdapter::Record(const Intervention& intervention) {
  stores_.at(intervention.store)->traffic().Count(intervention);
  control_.Record(intervention);
}

void KvAdapter::RecordEnd(const Intervention& intervention, const Command& command) {
  Record(intervention);
  if (const std::optional<Outcome> outcome = TextOf(intervention.reason).outcome)
    stores_.at(intervention.store)->traffic().of(command).CountOutcome(*outcome, {});
}

}  // namespace sidecar
