#include "proxy/control/pd_scheduling.h"

#include <absl/strings/numbers.h>

#include <nlohmann/json.hpp>

#include "proxy/json.h"
#include "proxy/log.h"

namespace sidecar {

void PdScheduling::ListEvictions(absl::AnyInvocable<void(std::vector<StoreId>)> on_listed) {
  Call("/pd/api/v1/scheduler-config/evict-leader-scheduler/list", "",
       [on_listed = std::move(on_listed)](const absl::StatusOr<std::string>& answer) mutable {
         const Json config = ParseJson(answer.value_or(""));
         std::vector<StoreId> stores;
         if (const Json& ranges = At(config, "store-id-ranges"); ranges.is_object()) {
           for (const auto& entry : ranges.items()) {
             if (StoreId id = 0; absl::SimpleAtoi(entry.key(), &id)) stores.push_back(id);
           }
         }
         on_listed(std::move(stores));
       });
}

void PdScheduling::CountLeaders(absl::AnyInvocable<void(StoreId, uint64_t)> on_count) {
  Call("/pd/api/v1/stores", "",
       [on_count = std::move(on_count)](const absl::StatusOr<std::string>& answer) mutable {
         const Json listed = ParseJson(answer.value_or(""));
         for (const Json& entry : At(listed, "stores"))
           on_count(NumberAt(At(entry, "store"), "id"),
                    NumberAt(At(entry, "status"), "leader_count"));
       });
}

void PdScheduling::TransferLeader(RegionId region, StoreId to) {
  Call("/pd/api/v1/operators",
       JsonText({{"name", "transfer-leader"}, {"region_id", region}, {"to_store_id", to}}),
       [](const absl::StatusOr<std::string>& answer) {
         // Another sidecar may just have asked the same.
         static ThrottledWarning warning;
         if (!answer.ok())
           warning.Log("PD did not take up a leader's move: " + MessageOf(answer.status()));
       });
}

// Any member passes these on to the leader.
void PdScheduling::Call(std::string_view path, std::string_view body, HttpCall::OnDone on_done) {
  const auto place = calls_.emplace(calls_.end());
  *place = std::make_unique<HttpCall>(
      loop_, pd_.view().route.address, path, body,
      [this, place, on_done = std::move(on_done)](absl::StatusOr<std::string> answer) mutable {
        calls_.erase(place);
        on_done(std::move(answer));
      });
}

}  // namespace sidecar
