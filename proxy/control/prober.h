// The reads and pings that the sidecar itself sends to stores.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "health/evidence.h"
#include "proxy/control/batch_reader.h"
#include "proxy/control/rpc_client.h"

namespace sidecar {

struct ProbeRead {
  Address server;
  ProbeTarget target;  // With region 0, it tries the read pool alone.
  Duration timeout;
  std::string forward_to;  // The real address of the store that `server` is to pass it on to.
};

inline constexpr std::string_view kRawGetMethod = "/tikvpb.Tikv/RawGet";

std::string RawGetOf(const ProbeRead& read, bool api_v2);

class Prober {
 public:
  using OnRead = absl::AnyInvocable<void(ProbeResult)>;

  Prober(Loop& loop, RpcClient& rpc) : loop_(loop), rpc_(rpc) {}

  // A RawGet, which goes through the read pool and the leader check as a client's read does, but
  // touches no lock and no timestamp.
  void Read(ProbeRead read, OnRead on_read) { Send(std::move(read), true, std::move(on_read)); }
  // The same read, batched with others for that store.
  void LookUp(const Address& server, const Route& route, OnRead on_read);
  // Any answer at all counts.
  void Ping(const Address& server, Duration timeout,
            absl::AnyInvocable<void(bool answered)> on_done);
  void HangUp(const Address& server) { rpc_.Redial(server); }

 private:
  void Send(ProbeRead read, bool may_switch_api, OnRead on_read);
  void LogNewFailure(const ProbeRead& read, ProbeOutcome outcome, const absl::Status& status);

  Loop& loop_;
  RpcClient& rpc_;
  absl::flat_hash_map<StoreId, std::unique_ptr<BatchReader>> batches_;
  absl::flat_hash_map<StoreId, absl::Status> failures_;  // As last logged.
  bool api_v2_ = false;  // All stores of a cluster speak the same version.
};

}  // namespace sidecar
