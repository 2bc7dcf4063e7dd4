// Keeps the state files in step with the port map and the incidents, without ever making its loop
// wait for the disk.
#pragma once

#include "proxy/control/state_dir.h"
#include "proxy/transport/background.h"

namespace sidecar {

class StateWriter {
 public:
  // `on_saved` hears of each attempt. `map` may have changed again by then.
  StateWriter(Loop& loop, const StateDir& state, const PortMap& map,
              absl::AnyInvocable<void(const absl::Status&)> on_saved);

  // The map has changed.
  void Save();
  // The port map goes first. What is given before Freeze is written before `on_frozen`.
  void Save(std::vector<Incident> incidents);
  // At the exit, frozen or not. It is on disk once this has been destroyed.
  void SaveLast(std::vector<Incident> incidents);
  const PortMap& on_disk() const { return on_disk_; }

  // Nothing is written after `on_frozen`, until Thaw.
  void Freeze(Task on_frozen);
  void Thaw();
  bool frozen() const { return frozen_; }

 private:
  void Check();
  void Continue();
  void WritePortMap();
  void WriteIncidents();

  const StateDir& state_;
  const PortMap& map_;
  absl::AnyInvocable<void(const absl::Status&)> on_saved_;
  PortMap on_disk_ = map_;
  std::vector<Incident> incidents_;
  bool incidents_wanted_ = false;
  bool incidents_failed_ = false;
  bool wanted_ = false;
  bool busy_ = false;
  bool frozen_ = false;
  Task on_frozen_;
  Timer check_;
  Background disk_;
};

}  // namespace sidecar
