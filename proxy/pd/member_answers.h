// The answers from which a client could learn a PD server's real address. Each rewrite keeps the
// fields that it does not know.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "routing/pd/pd_locator.h"

namespace sidecar {

absl::StatusOr<MembersAnswer> ParseMembers(std::string_view answer);

// One member, at `url`, in every role.
absl::StatusOr<std::string> RewriteMembers(std::string_view answer, const std::string& url);
absl::StatusOr<std::string> RewriteEtcdMembers(std::string_view answer, const std::string& url);

// A MetaStorage Get without the router service's registry: routers answer store lookups too.
absl::StatusOr<std::string> HideRouters(std::string_view answer);

}  // namespace sidecar
