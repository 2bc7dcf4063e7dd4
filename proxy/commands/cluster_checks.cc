#include <map>

#include "health/probe_request.h"
#include "proto/versions.h"
#include "proxy/commands/findings.h"
#include "proxy/control/rpc_client.h"
#include "proxy/link/store_records.h"
#include "proxy/pd/member_answers.h"
#include "proxy/pd/pd_messages.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

using enum Finding::Result;

constexpr Duration kTimeout = 3s;

std::string FixFor(std::string_view cause, bool tls) {
  const auto says = [&](std::string_view words) {
    return cause.find(words) != std::string_view::npos;
  };
  if (says("cannot resolve"))
    return "make the name resolve on this host, or give it an entry in address-map";
  if (says("cannot connect"))
    return "start it, or open the way to it; if this host reaches it at another address, use "
           "address-map";
  if (says("mismatch")) return "reissue its certificate with the host that it advertises as a SAN";
  if (says("does not speak TLS"))
    return "remove ca, cert and key, since the cluster runs without TLS";
  if (says("peer's certificate is refused"))
    return "set ca to the authority that signed the cluster's certificates";
  if (says("no answer")) return "see whether it is stalled, or a firewall drops its traffic";
  return tls ? "use a cert that the cluster's authority signed, with a common name that the "
               "cluster allows"
             : "if the cluster uses TLS, set ca, cert and key";
}

class ClusterCheck {
 public:
  ClusterCheck(const Options& options, std::shared_ptr<const Credentials> credentials,
               ClusterId saved)
      : options_(options), saved_cluster_(saved) {
    loop_.set_network(
        std::make_shared<Network>(Network{std::move(credentials), options.address_map}));
  }

  std::vector<StoreId> Run(Findings& findings) {
    for (const Address& seed : options_.pd) AskMember(seed);
    loop_.Run();
    if (!leader_found_) {
      findings.push_back({"pd", kFailed, "no PD leader answers, so the stores cannot be checked",
                          "see below, and check that pd lists this cluster's members"});
    }
    for (auto& [address, finding] : members_) findings.push_back(std::move(finding));
    std::vector<StoreId> stores;
    for (auto& [id, finding] : stores_) {
      stores.push_back(id);
      findings.push_back(std::move(finding));
    }
    if (!unsound_.empty()) {
      findings.push_back(
          {"follower reads", kWarning,
           fmt::format(
               "no read is steered to a store whose version may miss a commit as a follower: {}",
               fmt::join(unsound_, ", ")),
           fmt::format("upgrade TiKV to one of {}, or a later patch; all other steering works",
                       kSoundVersions)});
    }
    return stores;
  }

 private:
  void Call(const Address& server, std::string_view path, std::string request,
            RpcClient::OnDone on_done) {
    ++calls_out_;
    rpc_.Call({server, path, std::move(request), kTimeout},
              [this, on_done = std::move(on_done)](absl::StatusOr<std::string> answer) mutable {
                on_done(std::move(answer));
                if (--calls_out_ == 0) loop_.Stop();
              });
  }

  void FailCall(Finding& finding, const absl::Status& status) const {
    const std::string cause = MessageOf(status);
    Fail(finding, cause,
         IsUnanswered(status) ? FixFor(cause, options_.tls.upstream()) : "see that server's log");
  }

  static void Fail(Finding& finding, std::string cause, std::string fix) {
    finding = {finding.subject, kFailed, std::move(cause), std::move(fix)};
  }

  void AskMember(const Address& member) {
    const auto [entry, is_new] =
        members_.try_emplace(member.ToString(), Finding{"pd " + member.ToString()});
    if (!is_new || members_.size() > 2 * kMaxPdMembers) return;
    pb::GetMembersRequest request;
    request.mutable_header();
    Finding& finding = entry->second;
    Call(member, kGetMembers, request.SerializeAsString(),
         [this, member, &finding](const auto& answer) {
           if (!IsUnanswered(answer.status())) {
             OnMembers(member, answer.ok() ? ParseMembers(*answer) : answer.status(), finding);
           } else {
             FailCall(finding, answer.status());
           }
         });
  }

  void OnMembers(const Address& member, const absl::StatusOr<MembersAnswer>& answer,
                 Finding& finding) {
    if (!answer.ok()) {
      Fail(finding, "it is not a PD, or not a working one: " + MessageOf(answer.status()),
           "check that pd names PD's client port, and see that server's log");
      return;
    }
    if (saved_cluster_ != 0 && answer->cluster != saved_cluster_) {
      Fail(finding,
           fmt::format("it belongs to cluster {}, and the state to another cluster, {}",
                       answer->cluster, saved_cluster_),
           "correct pd or state-dir, or stop the clients and start with --reset-state");
      return;
    }
    const bool leads = answer->leader == member;
    finding.finding =
        fmt::format("it {} cluster {}", leads ? "leads" : "answers for", answer->cluster);
    for (const Address& other : answer->members) AskMember(other);
    if (!leads || std::exchange(leader_found_, true)) return;

    AskForTimestamp(member, answer->cluster);
    pb::GetAllStoresRequest request;
    request.mutable_header()->set_cluster_id(answer->cluster);
    Call(member, kGetAllStores, request.SerializeAsString(),
         [this, &finding, cluster = answer->cluster](const auto& stores) {
           if (stores.ok()) {
             OnStores(*stores, cluster, finding);
           } else {
             FailCall(finding, stores.status());
           }
         });
  }

  // A leader can answer everything else while its allocator cannot save its window.
  void AskForTimestamp(const Address& leader, ClusterId cluster) {
    pb::TsoRequest request;
    request.mutable_header()->set_cluster_id(cluster);
    request.set_count(1);
    Finding& finding =
        members_["timestamps"] = {"timestamps", kOk, leader.ToString() + " gives them"};
    Call(leader, kTso, request.SerializeAsString(), [&finding, leader](const auto& answer) {
      if (answer.ok()) return;
      Fail(finding, leader.ToString() + " gives none: " + MessageOf(answer.status()),
           "no transaction can begin. See that member's log and disk, and move PD's leadership");
    });
  }

  void OnStores(std::string_view answer, ClusterId cluster, Finding& leader) {
    pb::GetAllStoresResponse response;
    absl::Status status = ParseAnswer(answer, response);
    if (status.ok()) status = StatusOf(response.header(), cluster);
    if (!status.ok())
      Fail(leader, MessageOf(status), "start the cluster's stores, and see PD's log");
    for (const pb::Store& store : response.stores()) {
      const std::optional<StoreRecord> record = TikvRecordOf(store);
      if (!record || record->tombstone) continue;
      Probe(*record);
      if (!HasSoundFollowerReads(record->version)) {
        unsound_.push_back(
            fmt::format("store {} (\"{}\")", record->id, Printable(record->version)));
      }
    }
  }

  void Probe(const StoreRecord& store) {
    Finding& finding = stores_[store.id] = {fmt::format("store {}", store.id)};
    const absl::StatusOr<Address> address = ParseAddress(store.address);
    if (!address.ok()) {
      Fail(finding, "its address is invalid: " + MessageOf(address.status()),
           "correct its advertise-addr");
      return;
    }
    Call(*address, kHealthCheckPath, "",
         [this, &finding, id = store.id, at = *address](const auto& pong) {
           if (IsUnanswered(pong.status())) {
             FailCall(finding, pong.status());
             return;
           }
           const ProbeOrder order{.target = {.route = {.peer = {.store = id}}},
                                  .timeout = kTimeout};
           const ProbeRequest read = EncodeProbe(order, false);
           Call(at, read.path, read.message,
                [&finding, at](const auto& answer) { OnRead(at.ToString(), answer, finding); });
         });
  }

  static void OnRead(const std::string& at, const absl::StatusOr<std::string_view>& answer,
                     Finding& finding) {
    constexpr const char* kFix =
        "look at its read pool and its disk, and evict its leaders or restart it";
    if (!answer.ok()) {
      Fail(finding, at + " answers pings, but a read did not finish: " + MessageOf(answer.status()),
           kFix);
    } else if (const ProbeOutcome outcome = ClassifyProbeReply({}, *answer).outcome;
               outcome == ProbeOutcome::kRejected) {
      Fail(finding, at + " answers, but rejects reads as busy: it is half-dead or overloaded",
           kFix);
    } else if (outcome == ProbeOutcome::kWrongStore) {
      Fail(finding, "another store answers at " + at, "correct DNS or address-map");
    } else {
      finding.finding = at + " serves reads";
    }
  }

  const Options& options_;
  ClusterId saved_cluster_;
  Loop loop_;
  RpcClient rpc_{loop_};
  int calls_out_ = 0;
  bool leader_found_ = false;
  std::map<std::string, Finding> members_;
  std::map<StoreId, Finding> stores_;
  std::vector<std::string> unsound_;
};

}  // namespace

std::vector<StoreId> CheckCluster(const Options& options,
                                  std::shared_ptr<const Credentials> credentials,
                                  const PortMap& saved, Findings& findings) {
  return ClusterCheck(options, std::move(credentials), saved.cluster).Run(findings);
}

}  // namespace sidecar
