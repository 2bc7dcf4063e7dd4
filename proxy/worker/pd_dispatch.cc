#include "proxy/cdc/scan_answers.h"
#include "proxy/etcd/lease_calls.h"
#include "proxy/pd/leader_call.h"
#include "proxy/pd/member_answers.h"
#include "proxy/pd/pd_messages.h"
#include "proxy/pd/stores_call.h"
#include "proxy/relay/grpc_headers.h"
#include "proxy/worker/dispatch.h"

namespace sidecar {
namespace {

// Null if the answer is to pass as it is.
InstantRewritingCall::Rewriter RewriterFor(std::string_view path, PdService& pd,
                                           const SharedFeeds& feeds) {
  if (path == kGetMembers) return [&pd](std::string_view answer) { return pd.OnMembers(answer); };
  if (pd.released()) return nullptr;
  if (path == kEtcdMemberList) {
    return [&pd](std::string_view answer) { return RewriteEtcdMembers(answer, pd.url()); };
  }
  if (path == "/meta_storagepb.MetaStorage/Get") return HideRouters;
  if (const auto kind = RegionAnswerOf(path);
      (kind == RegionAnswer::kScan || kind == RegionAnswer::kBatchScan) && feeds.any_moves()) {
    return [&control = pd.control(), &feeds, kind = *kind](std::string_view answer) {
      control.ReportRegions(kind, std::string(answer));
      return AgreeWithMoves(kind, answer, feeds);
    };
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<Call> NewPdCall(SharedParts shared, CallStart start, PdService& pd) {
  const std::string_view path = PathOf(start.request);
  if (!pd.released() && (path == kGetAllStores || path == "/pdpb.PD/GetStore")) {
    return std::make_unique<StoresCall>(std::move(start), pd);
  }
  if (InstantRewritingCall::Rewriter rewriter = RewriterFor(path, pd, shared.feeds)) {
    return std::make_unique<InstantRewritingCall>(std::move(start), pd, std::move(rewriter));
  }
  const bool inspects = pd.view().inspected;
  if (inspects) {
    if (std::unique_ptr<Call> call = NewLeaseCall(start, path, pd, shared.captures)) return call;
  }
  if (const auto regions = RegionAnswerOf(path); regions || path == kTso) {
    return std::make_unique<LeaderCall>(std::move(start), pd, inspects ? regions : std::nullopt);
  }
  return std::make_unique<PdCall>(std::move(start), pd);
}

}  // namespace sidecar
