#pragma once

#include <optional>

#include "proxy/pd/pd_call.h"
#include "proxy/pd/region_answers.h"

namespace sidecar {

// A call that only the leader may answer: timestamps and region lookups. It is ended when the
// leader changes, since a former one goes on answering an open QueryRegion stream, and a client
// that knows one URL would never leave. Region answers are overheard on the way.
class LeaderCall final : public PdCall {
 public:
  LeaderCall(CallStart start, PdService& pd, std::optional<RegionAnswer> overhear);
  ~LeaderCall() override;

  void Start() override;
  void OnPdChanged(bool new_route);

 private:
  void OnRequestData(std::string_view data) override;
  void OnRequestEnd() override;
  void OnResponseData(std::string_view data) override;
  bool OwesAnswer(bool /*urgent*/) const override { return unanswered_ > 0; }

  std::optional<RegionAnswer> overhear_;
  MessageBoundary requests_;
  MessageBoundary responses_;
  int64_t unanswered_ = 0;
  bool end_withheld_ = false;
  MessageReader answers_{kMaxOverheardBytes};
};

}  // namespace sidecar
