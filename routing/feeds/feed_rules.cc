#include "routing/feeds/feed_rules.h"

#include "proto/versions.h"

namespace sidecar {

FeedStyle StyleOf(std::string_view client_version, bool multiplexed) {
  const Version version = ParseVersion(client_version).value_or(Version{});
  if (!multiplexed && version < Version{5, 3, 0}) return {.rerouted = true};
  // These queue 16 regions and scan 40, and let any more through at only 160 a second.
  const bool has_router =
      version < Version{6, 5, 3} || (version >= Version{6, 6, 0} && version < Version{7, 1, 0});
  if (!multiplexed && has_router) return {.most_unregistered = 15, .most_uninitialized = 39};
  return {.most_unregistered = 512, .most_uninitialized = 2048};
}

Stranded NextStepOf(const Treatment& store, const Whereabouts& region) {
  if (!store.doubted || !store.enforced) return Stranded::kStay;
  if (region.leader || region.route_outdated) return Stranded::kMove;
  if (region.leader_may_move && !store.cut_off && (store.unreachable || !store.abandoned))
    return Stranded::kWait;
  return store.unreachable ? Stranded::kRest : Stranded::kStay;
}

std::optional<bool> ServesFeedV2(std::string_view store_version) {
  const std::optional<Version> version = ParseVersion(store_version);
  return version ? std::optional(*version >= Version{7, 3, 0}) : std::nullopt;
}

}  // namespace sidecar
