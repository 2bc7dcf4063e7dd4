// One record for each episode in which a store or PD was ill, or its clients suffered.
#pragma once

#include <absl/container/btree_map.h>

#include <optional>
#include <string>
#include <vector>

#include "health/cause.h"
#include "health/mode.h"
#include "health/outcome.h"
#include "proto/ids.h"

namespace sidecar {

// Past this the oldest go, and first those that harmed nobody if they are more than half.
inline constexpr size_t kMaxIncidents = 1000;
// Trouble that returns sooner belongs to the same incident.
inline constexpr Duration kCalmToEndIncident = 5s;

// Times are in Unix milliseconds, since a record outlives its process.
struct Incident {
  uint64_t id = 0;
  StoreId store = 0;  // 0 for PD.
  std::string address;
  uint64_t start_ms = 0;
  uint64_t last_ms = 0;  // When it was last seen, which becomes its end.
  bool open = true;
  // What lasted longest, with a diagnosis before a symptom.
  Cause cause = Cause::kSuspect;
  std::string evidence;
  Mode mode = Mode::kEnforce;     // When it was last seen.
  uint64_t leaders_moved_ms = 0;  // When a request first found its leader gone; 0 if none did.
  OutcomeCounts requests;
  OutcomeCounts would;  // In observe mode.
  uint64_t longest_wait_ms = 0;

  bool operator==(const Incident&) const = default;
};

// What is seen of a store or PD at one moment.
struct Sighting {
  StoreId store = 0;
  std::string_view address;
  Mode mode = Mode::kEnforce;
  std::optional<Ailment> ailment;
  std::string_view doubt;  // Why it is not yet thought well, though no ailment is known.
  size_t overdue = 0;
  Duration longest_wait{};  // Of the overdue and the affected.
  // Since the last sighting.
  OutcomeCounts requests;
  OutcomeCounts would;
  bool leaders_moved = false;
};

class Incidents {
 public:
  // None may call back.
  class Observer {
   public:
    virtual ~Observer() = default;
    // It has begun, or has a new cause.
    virtual void OnIncidentChanged(const Incident& incident, bool begun) = 0;
    virtual void OnIncidentEnded(const Incident& incident) = 0;
  };

  struct Moment {
    Instant steady;
    uint64_t unix_ms = 0;
  };

  explicit Incidents(Observer& observer) : observer_(observer) {}

  // An earlier process's. One that was open a moment ago goes on, if its trouble is seen again.
  void Restore(std::vector<Incident> saved, Moment now);
  void Note(const Sighting& sighting, Moment now);
  // Ends those that have been calm for long enough. Call it after each round of sightings.
  void EndCalmOnes(Instant now);

  // What was last wrong in the open incident, if there is one.
  std::optional<Ailment> AilmentOf(StoreId store) const;
  bool any_open() const { return !open_.empty(); }
  // In the order that they were opened.
  const std::vector<Incident>& all() const { return all_; }

 private:
  struct Open {
    uint64_t id = 0;
    Instant calm_at;  // When it ends, if nothing more is seen.
    Instant noted_at;
    Ailment latest;
    bool lasting = false;  // `latest` holds until the next sighting.
    std::array<Duration, kCauseNames.size()> lasted{};
  };

  Open& Begin(const Sighting& sighting, const Ailment& ailment, Moment now);
  void Weigh(Open& open, const Ailment& ailment);
  void End(StoreId store);
  void MakeRoom();
  Incident& RecordOf(const Open& open);

  Observer& observer_;
  std::vector<Incident> all_;
  absl::btree_map<StoreId, Open> open_;
  absl::btree_map<StoreId, uint64_t> doubted_since_ms_;
};

}  // namespace sidecar
