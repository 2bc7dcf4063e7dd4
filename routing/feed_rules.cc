#include "routing/feed_rules.h"

#include "routing/versions.h"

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

std::optional<bool> ServesFeedV2(std::string_view store_version) {
  const std::optional<Version> version = ParseVersion(store_version);
  return version ? std::optional(*version >= Version{7, 3, 0}) : std::nullopt;
}

}  // namespace sidecar
