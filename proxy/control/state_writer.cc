#include "proxy/control/state_writer.h"

#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr Duration kCheckPeriod = 1s;

}  // namespace

StateWriter::StateWriter(Loop& loop, const StateDir& state, const PortMap& map,
                         absl::AnyInvocable<void(const absl::Status&)> on_saved)
    : state_(state),
      map_(map),
      on_saved_(std::move(on_saved)),
      check_(loop, [this] { Check(); }),
      disk_(loop) {
  check_.FireIn(kCheckPeriod);
}

void StateWriter::Save() {
  wanted_ = true;
  Continue();
}

void StateWriter::Save(std::vector<Incident> incidents) {
  if (frozen_) return;
  incidents_ = std::move(incidents);
  incidents_wanted_ = true;
  Continue();
}

void StateWriter::SaveLast(std::vector<Incident> incidents) {
  incidents_ = std::move(incidents);
  WriteIncidents();
}

void StateWriter::Freeze(Task on_frozen) {
  frozen_ = true;
  on_frozen_ = std::move(on_frozen);
  Continue();
}

void StateWriter::Thaw() {
  frozen_ = false;
  on_frozen_ = nullptr;
  Continue();
}

// A save may have failed, or the file may have been deleted.
void StateWriter::Check() {
  check_.FireIn(kCheckPeriod);
  if (frozen_ || map_.cluster == 0 || std::exchange(busy_, true)) return;
  disk_.Run([this] { return state_.IsIntact(); },
            [this](bool intact) {
              busy_ = false;
              wanted_ |= !intact || map_ != on_disk_;
              incidents_wanted_ |= !frozen_ && (!intact || incidents_failed_);
              Continue();
            });
}

void StateWriter::Continue() {
  if (busy_) return;
  if (!frozen_ && std::exchange(wanted_, false)) {
    WritePortMap();
  } else if (std::exchange(incidents_wanted_, false)) {
    WriteIncidents();
  } else if (on_frozen_) {
    std::exchange(on_frozen_, nullptr)();
  }
}

void StateWriter::WriteIncidents() {
  busy_ = true;
  disk_.Run([this, all = incidents_] { return all.empty() ? absl::OkStatus() : state_.Save(all); },
            [this](const absl::Status& status) {
              busy_ = false;
              if (!std::exchange(incidents_failed_, !status.ok()) && !status.ok())
                spdlog::warn("{}", MessageOf(status));
              Continue();
            });
}

void StateWriter::WritePortMap() {
  busy_ = true;
  disk_.Run([this, map = map_] { return std::pair(state_.Save(map), map); },
            [this](std::pair<absl::Status, PortMap> saved) {
              busy_ = false;
              if (saved.first.ok()) {
                on_disk_ = std::move(saved.second);
              } else {
                static ThrottledWarning warning;
                warning.Log(MessageOf(saved.first));
              }
              on_saved_(saved.first);
              Continue();
            });
}

}  // namespace sidecar
