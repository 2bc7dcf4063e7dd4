#pragma once

#include <optional>

#include "proxy/pd/awaited_answers.h"
#include "proxy/relay/call.h"

namespace sidecar {

class PdService;

// Larger answers reach the client all the same, but the sidecar learns nothing from them.
inline constexpr size_t kMaxOverheardBytes = size_t{16} << 20U;

// Per worker. Past it, a call that cannot be sent fails instead of waiting.
inline constexpr size_t kMaxWaitingPdBytes = size_t{64} << 20U;

// A call to PD that passes byte for byte. Its failures send the sidecar looking for the leader.
//
// An etcd call that cannot be sent waits for PD, as it would wait for a connection directly. Failed
// at once, a LeaseGrant would use up its retries in 2.5 s, which ends TiCDC 4.0. One that may have
// reached PD is never sent again.
class PdCall : public Call {
 public:
  PdCall(CallStart start, PdService& pd);
  ~PdCall() override;

  void Start() override;
  void CountOpenRequests() override;

 protected:
  void OnRequestData(std::string_view data) override;
  void OnRequestEnd() override;
  void OnResponseEnd(Headers trailers) override;
  void OnUpstreamLost(const StreamLoss& loss) override;
  void OnFinished(absl::StatusCode code) override;

  // Null unless each of the call's messages is a request, or the answer to one.
  AwaitedAnswers* awaited_messages() { return streams_ && awaited_ ? &*awaited_ : nullptr; }
  void ReviewStatus(Headers& trailers);
  PdService& pd() const { return pd_; }

  // Keeps the request until then. For a call that has no upstream.
  void StartIn(Duration delay);
  bool waits_for_pd() const { return waits_; }

 private:
  void Retry();
  void StopKeeping();

  PdService& pd_;
  const bool waits_;
  const bool streams_;
  std::optional<AwaitedAnswers> awaited_;
  bool keeps_request_;
  bool request_ended_ = false;
  std::string unsent_;  // The request so far, for as long as it may have to wait.
  BufferClaim unsent_claim_;
  std::optional<Timer> retry_;
};

}  // namespace sidecar
