#include "proxy/tls/client_names.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "proxy/log.h"

namespace sidecar {
namespace {

// Certificates without a common name would otherwise all be alike.
bool HasSameName(const X509& client, const X509& own) {
  if (const std::string name = CommonNameOf(own); !name.empty())
    return CommonNameOf(client) == name;
  return X509_NAME_cmp(X509_get_subject_name(&client), X509_get_subject_name(&own)) == 0 &&
         std::ranges::is_permutation(AlternativeNamesOf(client), AlternativeNamesOf(own));
}

bool Passes(const std::vector<std::string>& names, const std::vector<std::string>& allowed) {
  return allowed.empty() || std::ranges::find_first_of(names, allowed) != names.end();
}

}  // namespace

absl::Status CheckClientName(const X509& client, const X509& own, const AllowedNames& allowed) {
  const std::string common_name = CommonNameOf(client);
  const std::vector<std::string> alternative_names = AlternativeNamesOf(client);
  std::string fault;
  if (allowed.empty() && !HasSameName(client, own)) {
    fault = fmt::format(
        "is not the sidecar's own, \"{}\"; to lend it cert, list it in cert-allowed-cn or "
        "cert-allowed-san",
        Printable(CommonNameOf(own)));
  } else if (!Passes({common_name}, allowed.common)) {
    fault = "is not in cert-allowed-cn";
  } else if (!Passes(alternative_names, allowed.alternative)) {
    fault = "comes with no SAN that is in cert-allowed-san";
  } else {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      fmt::format("a client's common name \"{}\" {}. Its SANs are [{}]", Printable(common_name),
                  fault, Printable(absl::StrJoin(alternative_names, ", "))));
}

}  // namespace sidecar
