#pragma once

#include <absl/functional/any_invocable.h>

#include "proxy/pd/pd_call.h"

namespace sidecar {

// A unary call whose answer holds addresses. The client sees none of it until it is rewritten, and
// an answer that cannot be read fails the call rather than give an address away.
class RewritingCall : public PdCall {
 public:
  using PdCall::PdCall;

 protected:
  // Must lead to one call of Deliver, now or later.
  virtual void Rewrite(std::string_view answer) = 0;
  void Deliver(const absl::StatusOr<std::string>& rewritten);

 private:
  void OnResponseHeaders(Headers&& headers) override { reply_.headers = std::move(headers); }
  void OnResponseData(std::string_view data) override;
  void OnResponseEnd(Headers trailers) override;

  UnaryReply reply_;
};

// For a rewrite that needs nothing but the answer.
class InstantRewritingCall final : public RewritingCall {
 public:
  using Rewriter = absl::AnyInvocable<absl::StatusOr<std::string>(std::string_view)>;

  InstantRewritingCall(CallStart start, PdService& pd, Rewriter rewriter)
      : RewritingCall(std::move(start), pd), rewriter_(std::move(rewriter)) {}

 private:
  void Rewrite(std::string_view answer) override { Deliver(rewriter_(answer)); }

  Rewriter rewriter_;
};

}  // namespace sidecar
