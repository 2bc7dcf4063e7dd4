// Which PD member the clients' calls go to, and whom to ask about that next.
//
// A round asks the current member, then the leader that it names, or else the other members in
// turn. Rounds are budgeted, so a PD without a leader gets one lookup a second from a sidecar
// however many clients are failing behind it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "health/budget.h"
#include "health/jitter.h"
#include "proto/address.h"
#include "proto/ids.h"

namespace sidecar {

inline constexpr size_t kMaxPdMembers = 64;
inline constexpr Duration kMembersTimeout = 1s;

struct MembersAnswer {
  ClusterId cluster = 0;
  std::vector<Address> members;
  std::optional<Address> leader;
  std::string leader_url;  // As PD spells it, which is the only way that it accepts it back.
  // It knows no leader of etcd either, so it may be cut off from members that have one.
  bool isolated = false;
};

struct PdRoute {
  Address address;  // Port 0 until a member has answered.
  std::string
      forward_to;  // The leader's URL, if `address` is a follower that has to pass calls on.
  // Counts the members that were left because they had failed. Calls to those are not waited for.
  uint64_t members_abandoned = 0;

  bool known() const { return address.port != 0; }
  bool operator==(const PdRoute&) const = default;
};

class PdLocator {
 public:
  enum class Failure : uint8_t { kMayPass, kUnreachable, kOtherCluster };

  PdLocator(std::vector<Address> seeds, uint64_t seed);

  void SetSeeds(std::vector<Address> seeds) { seeds_ = std::move(seeds); }

  // An earlier run's members, for when no seed answers.
  void Remember(std::vector<Address> members) { remembered_ = std::move(members); }
  // Before the first round.
  void AskFirst(const Address& member) { next_ = member; }
  bool IsSeed(const Address& member) const { return std::ranges::count(seeds_, member) > 0; }
  const std::vector<Address>& members() const { return members_; }

  // Whom to ask now. Each must be followed by OnAnswer or OnFailure.
  std::optional<Address> Wake(Instant now);
  Instant next_wake() const;

  void OnAnswer(const MembersAnswer& answer, Instant now);
  void OnFailure(Failure failure, Instant now);
  // The current member's answer to a client.
  void OnOverheard(const MembersAnswer& answer, Instant now);
  // A client's call has failed in a way that suggests a change.
  void Hurry(Instant now);

  const PdRoute& route() const { return route_; }
  bool mid_round() const { return !asked_.empty(); }
  // The last round ended at a member that called itself the leader.
  bool at_leader() const { return at_leader_; }
  // In the last round, a member answered that knows a leader of etcd.
  bool etcd_reachable() const { return etcd_reachable_; }
  // Every member was asked in the last round, and none answered.
  bool all_failed() const { return all_failed_; }

 private:
  bool WasAsked(const Address& member) const;
  bool CurrentMemberIsLost() const;
  // False if all have been asked.
  bool AskAnother();
  void MoveTo(const Address& member, std::string forward_to);
  void SettleForFollower(Instant now);
  void EndRound(Duration pause, Instant now);

  std::vector<Address> seeds_;
  std::vector<Address> members_;
  std::vector<Address> remembered_;
  Jitter jitter_;
  Budget rounds_{1, 4};
  PdRoute route_;
  int strikes_ = 0;  // Against the current member.
  bool all_failed_ = false;
  bool at_leader_ = false;
  bool etcd_reachable_ = false;
  bool round_reached_etcd_ = false;
  std::string named_leader_;
  std::string overheard_leader_;
  Instant next_round_ = kLongAgo;
  Instant resting_until_ = kLongAgo;  // After several members were isolated. Only news ends it.

  // The round in progress.
  std::vector<Address> asked_;
  std::optional<Address> next_;
  std::optional<Address> follower_;  // It answered, but does not lead.
  std::vector<Address> isolated_;
  // Perhaps only a connection to the current member broke. Leaving it would end all its calls.
  bool may_redial_ = false;
  bool asking_ = false;
};

}  // namespace sidecar
