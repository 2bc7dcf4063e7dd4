#include "proxy/incident_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "proxy/units.h"

namespace sidecar {
namespace {

Json UnlessZero(uint64_t number) { return number == 0 ? Json() : Json(number); }

Json CountsJson(const OutcomeCounts& outcomes) {
  Json json;
  for (size_t i = 0; i < kOutcomeNames.size(); ++i)
    json[std::string(kOutcomeNames.at(i))] = outcomes.counts.at(i);
  return json;
}

OutcomeCounts CountsOf(const Json& json) {
  OutcomeCounts outcomes;
  for (size_t i = 0; i < kOutcomeNames.size(); ++i)
    outcomes.counts.at(i) = NumberAt(json, std::string(kOutcomeNames.at(i)).c_str());
  return outcomes;
}

std::string CountsText(const OutcomeCounts& outcomes) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < kOutcomeNames.size(); ++i) {
    if (outcomes.counts.at(i) > 0)
      parts.push_back(fmt::format("{} {}", outcomes.counts.at(i), kOutcomeNames.at(i)));
  }
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

Json JsonOf(const Incident& incident) {
  return {{"id", incident.id},
          {"store", UnlessZero(incident.store)},
          {"address", incident.address},
          {"start_unix_ms", incident.start_ms},
          {"end_unix_ms", incident.open ? Json() : Json(incident.last_ms)},
          {"duration_ms", incident.last_ms - incident.start_ms},
          {"cause", NameOf(incident.cause)},
          {"evidence", incident.evidence},
          {"mode", NameOf(incident.mode)},
          {"leaders_moved_unix_ms", UnlessZero(incident.leaders_moved_ms)},
          {"requests", CountsJson(incident.requests)},
          {"would", CountsJson(incident.would)},
          {"longest_wait_ms", incident.longest_wait_ms}};
}

std::optional<Incident> IncidentOf(const Json& json) {
  const auto* cause = std::ranges::find(kCauseNames, TextAt(json, "cause"));
  const std::optional<Mode> mode = ModeNamed(TextAt(json, "mode"));
  const uint64_t start_ms = NumberAt(json, "start_unix_ms");
  const uint64_t last_ms = start_ms + NumberAt(json, "duration_ms");
  if (cause == kCauseNames.end() || !mode || start_ms == 0 || last_ms < start_ms)
    return std::nullopt;
  std::string evidence = TextAt(json, "evidence");
  std::ranges::replace_if(
      evidence, [](char c) { return c < ' ' || c > '~'; }, '?');
  return Incident{.id = NumberAt(json, "id"),
                  .store = NumberAt(json, "store"),
                  .address = TextAt(json, "address"),
                  .start_ms = start_ms,
                  .last_ms = last_ms,
                  .open = At(json, "end_unix_ms").is_null(),
                  .cause = static_cast<Cause>(cause - kCauseNames.begin()),
                  .evidence = std::move(evidence),
                  .mode = *mode,
                  .leaders_moved_ms = NumberAt(json, "leaders_moved_unix_ms"),
                  .requests = CountsOf(At(json, "requests")),
                  .would = CountsOf(At(json, "would")),
                  .longest_wait_ms = NumberAt(json, "longest_wait_ms")};
}

std::string SubjectText(StoreId store) {
  return store == 0 ? "PD" : fmt::format("store {}", store);
}

std::string RequestsText(const Incident& incident) {
  return CountsText(incident.requests) + (incident.would == OutcomeCounts()
                                              ? ""
                                              : "; in enforce mode: " + CountsText(incident.would));
}

std::string SpanText(uint64_t milliseconds) {
  const Duration span = std::min<uint64_t>(milliseconds, 24h * 36'500 / 1ms) * 1ms;
  if (span >= 1s && span < 1min)
    return fmt::format("{:g}s",
                       std::round(span / std::chrono::duration<double, std::deci>(1)) / 10);
  const Duration step = span < 1s ? 1ms : (span < 1h ? 1s : 1min);
  return DurationText((span + step / 2) / step * step);
}

}  // namespace sidecar
