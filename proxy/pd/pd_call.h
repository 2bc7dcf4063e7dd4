#pragma once

#include <optional>

#include "proxy/pd/region_answers.h"
#include "proxy/relay/call.h"

namespace sidecar {

class PdService;

// Larger region answers reach the client all the same, but the sidecar learns nothing from them.
inline constexpr size_t kMaxOverheardBytes = size_t{16} << 20U;

// A call to PD that passes byte for byte. Its failures send the sidecar looking for the leader.
class PdCall : public Call {
 public:
  PdCall(CallStart start, PdService& pd) : Call(std::move(start)), pd_(pd) {}

 protected:
  void OnResponseEnd(Headers trailers) override;
  void OnUpstreamLost(const StreamLoss& loss) override;

  void ReviewStatus(Headers& trailers);
  PdService& pd() const { return pd_; }

 private:
  PdService& pd_;
};

// A call that only the leader may answer: timestamps and region lookups. It is ended when the
// leader changes, since a former one goes on answering an open QueryRegion stream, and a client
// that knows one URL would never leave. Region answers are overheard on the way.
class LeaderCall final : public PdCall {
 public:
  LeaderCall(CallStart start, PdService& pd, std::optional<RegionAnswer> overhear);
  ~LeaderCall() override;

 private:
  void OnResponseData(std::string_view data) override;

  std::optional<RegionAnswer> overhear_;
  MessageReader answers_{kMaxOverheardBytes};
};

}  // namespace sidecar
