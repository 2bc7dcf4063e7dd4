#include "proxy/pd/member_answers.h"

#include <algorithm>

#include "proxy/pd/pd_messages.h"

namespace sidecar {
namespace {

// etcd's client skips a member without a name, and Java's one without an id.
constexpr std::string_view kMemberName = "tikv-sidecar";
constexpr uint64_t kMemberId = 1;

template <typename Member>
void Disguise(Member& member, const std::string& url) {
  member.set_name(std::string(kMemberName));
  member.clear_client_urls();
  member.add_client_urls(url);
  member.clear_peer_urls();
  member.add_peer_urls(url);
}

bool IsRouterKey(std::string_view key) {
  constexpr std::string_view kPrefix = "/ms/";
  if (!key.starts_with(kPrefix)) return false;
  const size_t after_cluster = key.find('/', kPrefix.size());
  return after_cluster != std::string_view::npos &&
         key.substr(after_cluster).starts_with("/router/registry/");
}

}  // namespace

absl::StatusOr<MembersAnswer> ParseMembers(std::string_view answer) {
  pb::GetMembersResponse response;
  if (absl::Status status = ParseAnswer(answer, response); !status.ok()) return status;
  MembersAnswer members{.cluster = response.header().cluster_id()};
  if (absl::Status status = StatusOf(response.header(), members.cluster); !status.ok())
    return status;
  if (members.cluster == 0) return absl::UnavailableError("it is not a PD: it has no cluster id");

  for (const pb::Member& member : response.members()) {
    for (const std::string& url : member.client_urls()) {
      const absl::StatusOr<Address> address = ParseAddress(url);
      if (address.ok() && members.members.size() < kMaxPdMembers)
        members.members.push_back(*address);
    }
  }
  for (const std::string& url : response.leader().client_urls()) {
    if (const absl::StatusOr<Address> address = ParseAddress(url); address.ok()) {
      members.leader = *address;
      members.leader_url = url;
      break;
    }
  }
  members.isolated = !members.leader && response.etcd_leader().client_urls().empty();
  return members;
}

absl::StatusOr<std::string> RewriteMembers(std::string_view answer, const std::string& url) {
  pb::GetMembersResponse response;
  if (absl::Status status = ParseAnswer(answer, response); !status.ok()) return status;
  pb::Member self = response.leader();  // Keeps the real leader's version.
  Disguise(self, url);
  self.set_member_id(kMemberId);
  response.clear_members();
  *response.add_members() = self;
  *response.mutable_leader() = self;
  *response.mutable_etcd_leader() = self;
  for (auto& allocator : *response.mutable_tso_allocator_leaders())
    *allocator.mutable_member() = self;
  return response.SerializeAsString();
}

absl::StatusOr<std::string> RewriteEtcdMembers(std::string_view answer, const std::string& url) {
  pb::EtcdMemberListResponse response;
  if (absl::Status status = ParseAnswer(answer, response); !status.ok()) return status;
  response.clear_members();
  pb::EtcdMemberListResponse::Member& self = *response.add_members();
  Disguise(self, url);
  self.set_id(kMemberId);
  return response.SerializeAsString();
}

absl::StatusOr<std::string> HideRouters(std::string_view answer) {
  pb::MetaStorageGetResponse response;
  if (absl::Status status = ParseAnswer(answer, response); !status.ok()) return status;
  auto& entries = *response.mutable_kvs();
  const auto hidden = std::remove_if(entries.begin(), entries.end(),
                                     [](const auto& entry) { return IsRouterKey(entry.key()); });
  if (hidden == entries.end()) return std::string(answer);
  response.set_count(std::max<int64_t>(response.count() - (entries.end() - hidden), 0));
  entries.erase(hidden, entries.end());
  return response.SerializeAsString();
}

}  // namespace sidecar
