#include "proxy/pd/stores_call.h"

#include "proxy/pd/pd_messages.h"
#include "proxy/pd/pd_service.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {

void StoresCall::Rewrite(std::string_view answer) {
  absl::Status status = ParseAnswer(answer, response_);
  if (status.ok() && !response_.stores().empty()) {
    status = StatusOf(response_.header(), pd().view().cluster);
  }
  if (!status.ok()) {
    Deliver(status);
    return;
  }
  std::vector<StoreRecord> records;
  for (pb::Store& store : *response_.mutable_stores()) {
    if (std::optional<StoreRecord> record = TikvRecordOf(store)) {
      records.push_back(*std::move(record));
      tikv_stores_.push_back(&store);
    }
  }
  const auto on_admitted = lifeline_.Bind([this](const auto& listeners) { OnAdmitted(listeners); });
  if (!pd().control().AdmitStores(std::move(records), on_admitted))
    Deliver(absl::UnavailableError("the control thread is at the limit of its queue"));
}

void StoresCall::OnAdmitted(const std::vector<absl::StatusOr<std::string>>& listeners) {
  const bool whole_list = PathOf(request_headers()) == kGetAllStores;
  for (size_t i = 0; i < listeners.size(); ++i) {
    if (listeners[i].ok()) {
      if (NeedsStatusRelay(*tikv_stores_[i], pd().advertised().host))
        tikv_stores_[i]->set_status_address(*listeners[i]);
      tikv_stores_[i]->set_address(*listeners[i]);
    } else if ((whole_list && !absl::IsAborted(listeners[i].status())) ||
               tikv_stores_[i]->state() == pb::Store::TOMBSTONE) {
      // One store without a port must not cost the client all the others.
      tikv_stores_[i]->set_address(Address{pd().advertised().host, 0}.ToString());
    } else {
      Deliver(absl::UnavailableError(listeners[i].status().message()));
      return;
    }
  }
  Deliver(response_.SerializeAsString());
}

}  // namespace sidecar
