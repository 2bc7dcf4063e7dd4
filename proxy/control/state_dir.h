// What the sidecar stores: its port map and its incidents. docs/operators/configuration.md gives
// the formats.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "health/incidents.h"
#include "proxy/transport/handles.h"
#include "routing/pd/port_map.h"

namespace sidecar {

inline constexpr size_t kMaxStateBytes = size_t{32} << 20U;

std::string EncodePortMap(const PortMap& map);
absl::StatusOr<PortMap> DecodePortMap(std::string_view text);

std::string EncodeIncidents(const std::vector<Incident>& incidents);
absl::StatusOr<std::vector<Incident>> DecodeIncidents(std::string_view text);

// An empty map if none was saved in `directory`. It needs no lock.
absl::StatusOr<PortMap> LoadPortMap(const std::filesystem::path& directory);

// Creates the directory, locks it against other sidecars, and checks that it can be written. The
// error is AlreadyExists if another has the lock.
absl::StatusOr<Fd> LockStateDir(const std::filesystem::path& path);

class StateDir {
 public:
  StateDir(std::filesystem::path path, Fd locked)
      : path_(std::move(path)), directory_(std::move(locked)) {}

  absl::StatusOr<PortMap> Load() const { return LoadPortMap(path_); }
  // Replaces the file whole, or not at all, and returns once it is on disk. If the directory was
  // deleted, it locks the new one, under the same fd().
  absl::Status Save(const PortMap& map) const;
  // No client depends on these, so a file that cannot be used is set aside, with a warning.
  std::vector<Incident> LoadIncidents() const;
  absl::Status Save(const std::vector<Incident>& incidents) const;
  // Whether the directory is still the one that was locked, and has its file.
  bool IsIntact() const;
  // Renames the files, so that the next Load finds none.
  absl::Status SetAside() const;

  // Leaves the lock to the process that it was passed to. Nothing can be saved afterwards.
  void Release() { directory_ = Fd(); }

  std::filesystem::path file() const;
  int fd() const { return directory_.get(); }

 private:
  absl::Status Replace(const std::string& name, std::string_view text) const;
  absl::Status SetAside(const std::string& name) const;
  bool IsInPlace() const;
  absl::Status LockAnew(ClusterId cluster) const;

  std::filesystem::path path_;
  Fd directory_;  // Holds the lock.
};

}  // namespace sidecar
