#include "proxy/kv/kv_adapter.h"

namespace sidecar {

KvAdapter::KvAdapter(Loop& loop, ControlLink& control, StoreService::Dispatch dispatch, Mode mode,
                     size_t worker_index)
    : loop_(loop),
      control_(control),
      dispatch_(dispatch),
      mode_(mode),
      last_ticket_(worker_index) {}

void KvAdapter::Update(const StoreView& view) {
  std::unique_ptr<StoreService>& service = stores_[view.id];
  if (service) {
    service->Update(view);
    sweeper_.WakeAll();  // Requests that are inside the store may have somewhere better to go.
  } else {
    service = std::make_unique<StoreService>(loop_, *this, dispatch_, view);
  }
}

void KvAdapter::SetMode(Mode mode) {
  mode_ = mode;
  sweeper_.WakeAll();
}

void KvAdapter::ForEachStore(absl::FunctionRef<void(Service&)> visit) {
  for (const auto& [id, service] : stores_) visit(*service);
}

StoreService* KvAdapter::FindStore(StoreId store) {
  const auto found = stores_.find(store);
  return found == stores_.end() || found->second->view().tombstone ? nullptr : found->second.get();
}

const StoreView* KvAdapter::FindStoreAt(std::string_view address) const {
  const absl::StatusOr<Address> parsed = ParseAddress(address);
  const StoreView* by_real_address = nullptr;
  for (const auto& [id, service] : stores_) {
    const StoreView& view = service->view();
    if (view.tombstone) continue;
    if (view.listen == address) return &view;
    if (parsed.ok() && view.address == *parsed) by_real_address = &view;
  }
  return by_real_address;
}

Ticket KvAdapter::Ask(Asker& asker, uint64_t id, const Question& question) {
  last_ticket_ += kMaxWorkers;
  askers_.emplace(last_ticket_, Asked{&asker, id});
  control_.Ask(last_ticket_, question);
  return last_ticket_;
}

void KvAdapter::Withdraw(Ticket ticket) {
  if (askers_.erase(ticket) != 0) control_.Withdraw(ticket);
}

void KvAdapter::OnVerdict(Ticket ticket, const Verdict& verdict) {
  if (const auto node = askers_.extract(ticket)) {
    node.mapped().asker->OnVerdict(node.mapped().id, verdict);
  }
}

}  // namespace sidecar
