#include "proxy/control/state_dir.h"

#include <absl/container/flat_hash_set.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "proto/address.h"
#include "proxy/files.h"
#include "proxy/incident_text.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr uint64_t kFormat = 1;
constexpr const char* kFileName = "ports.json";
constexpr const char* kIncidentsName = "incidents.json";

absl::Status Failure(std::string_view what, const std::filesystem::path& path, int error = errno) {
  return absl::UnavailableError(
      fmt::format("cannot {} {}: {}", what, path.string(), ErrorText(error)));
}

bool WriteAll(const Fd& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(file.get(), text.data(), text.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) text.remove_prefix(static_cast<size_t>(count));
  }
  return true;
}

std::string DraftOf(const std::string& name) { return name + ".new"; }

Fd CreateDraft(const Fd& directory, const std::string& name) {
  return Fd(openat(directory.get(), DraftOf(name).c_str(),
                   O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600));
}

absl::Status CheckFormat(const Json& state) {
  if (!state.is_object()) return absl::DataLossError("it is not a whole JSON object");
  const uint64_t format = NumberAt(state, "format");
  if (format == kFormat) return absl::OkStatus();
  return absl::DataLossError(
      format == 0 ? "it has no format version"
                  : fmt::format("it has format {}, and this version reads {}", format, kFormat));
}

absl::Status DecodeOptionalLists(const Json& state, PortMap& map) {
  for (const Json& port : At(state, "former_ports")) {
    if (!port.is_number_unsigned() || port.get<uint64_t>() > UINT16_MAX)
      return absl::DataLossError("one of its former_ports is no port");
    map.former_ports.push_back(port.get<uint16_t>());
  }
  for (const Json& member : At(state, "pd_members")) {
    const absl::StatusOr<Address> address =
        ParseAddress(member.is_string() ? member.get<std::string>() : "");
    if (!address.ok()) return absl::DataLossError("one of its pd_members is no address");
    map.pd_members.push_back(*address);
  }
  return absl::OkStatus();
}

}  // namespace

std::string EncodePortMap(const PortMap& map) {
  Json stores = Json::array();
  for (const auto& [id, entry] : map.stores) {
    stores.push_back({{"id", id},
                      {"port", entry.port},
                      {"address", entry.address},
                      {"tombstone", entry.tombstone}});
  }
  // The cluster's id is text, since tools such as jq round numbers past 2^53.
  Json state = {
      {"format", kFormat}, {"cluster_id", std::to_string(map.cluster)}, {"stores", stores}};
  for (const uint16_t port : map.former_ports) state["former_ports"].push_back(port);
  for (const Address& member : map.pd_members) state["pd_members"].push_back(member.ToString());
  return state.dump(2) + "\n";
}

absl::StatusOr<PortMap> DecodePortMap(std::string_view text) {
  const Json state = ParseJson(text);
  if (absl::Status status = CheckFormat(state); !status.ok()) return status;
  PortMap map;
  const std::string cluster = TextAt(state, "cluster_id");
  const char* const end = cluster.data() + cluster.size();
  if (std::from_chars(cluster.data(), end, map.cluster).ptr != end || map.cluster == 0) {
    return absl::DataLossError("it has no valid cluster_id");
  }
  const auto stores = state.find("stores");
  if (stores == state.end() || !stores->is_array())
    return absl::DataLossError("it has no list of stores");

  absl::flat_hash_set<uint64_t> ports;
  for (const Json& store : *stores) {
    const StoreId id = NumberAt(store, "id");
    const uint64_t port = NumberAt(store, "port");
    const auto tombstone = store.find("tombstone");
    const std::string address = TextAt(store, "address");
    if (id == 0 || port == 0 || port > UINT16_MAX || !ParseAddress(address).ok() ||
        tombstone == store.end() || !tombstone->is_boolean()) {
      return absl::DataLossError(
          fmt::format("entry {} of its stores lacks a valid id, port, address or tombstone",
                      map.stores.size() + 1));
    }
    const PortMap::Entry entry{static_cast<uint16_t>(port), address, tombstone->get<bool>()};
    if (!ports.insert(port).second || !map.stores.emplace(id, entry).second) {
      return absl::DataLossError(fmt::format("it lists store {} or port {} twice", id, port));
    }
  }
  if (absl::Status status = DecodeOptionalLists(state, map); !status.ok()) return status;
  return map;
}

std::string EncodeIncidents(const std::vector<Incident>& incidents) {
  Json list = Json::array();
  for (const Incident& incident : incidents) list.push_back(JsonOf(incident));
  return JsonText({{"format", kFormat}, {"incidents", std::move(list)}}) + "\n";
}

absl::StatusOr<std::vector<Incident>> DecodeIncidents(std::string_view text) {
  const Json state = ParseJson(text);
  if (absl::Status status = CheckFormat(state); !status.ok()) return status;
  if (!At(state, "incidents").is_array()) return absl::DataLossError("it has no list of incidents");
  std::vector<Incident> incidents;
  for (const Json& entry : At(state, "incidents")) {
    std::optional<Incident> incident = IncidentOf(entry);
    if (!incident || incident->id > UINT64_MAX / 2 ||
        incident->id <= (incidents.empty() ? 0 : incidents.back().id)) {
      return absl::DataLossError(
          fmt::format("entry {} lacks a valid id, start, cause or mode", incidents.size() + 1));
    }
    incidents.push_back(*std::move(incident));
  }
  return incidents;
}

absl::StatusOr<PortMap> LoadPortMap(const std::filesystem::path& directory) {
  const absl::StatusOr<std::string> text = ReadFile(directory / kFileName, kMaxStateBytes);
  if (absl::IsNotFound(text.status())) return PortMap();
  if (!text.ok()) return text.status();
  absl::StatusOr<PortMap> map = DecodePortMap(*text);
  if (map.ok()) return map;
  return absl::DataLossError(
      fmt::format("cannot use {}: {}. Clients remember these ports, so restore the file, or stop "
                  "the clients and start with --reset-state",
                  (directory / kFileName).string(), std::string(map.status().message())));
}

absl::StatusOr<Fd> LockStateDir(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return Failure("create the state directory", path, error.value());
  Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory.valid()) return Failure("open the state directory", path);
  if (flock(directory.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Failure("lock the state directory", path);
    return absl::AlreadyExistsError(fmt::format(
        "the state directory {} is in use by another sidecar; give each its own --state-dir, "
        "or replace that one with --take-over",
        path.string()));
  }
  if (!CreateDraft(directory, kFileName).valid())
    return Failure("write in the state directory", path);
  unlinkat(directory.get(), DraftOf(kFileName).c_str(), 0);
  return directory;
}

absl::Status StateDir::Save(const PortMap& map) const {
  if (absl::Status status = IsInPlace() ? absl::OkStatus() : LockAnew(map.cluster); !status.ok())
    return status;
  return Replace(kFileName, EncodePortMap(map));
}

std::vector<Incident> StateDir::LoadIncidents() const {
  const absl::StatusOr<std::string> text = ReadFile(path_ / kIncidentsName, kMaxStateBytes);
  absl::StatusOr<std::vector<Incident>> saved = text.ok() ? DecodeIncidents(*text) : text.status();
  if (saved.ok()) return *std::move(saved);
  if (!absl::IsNotFound(saved.status())) {
    spdlog::warn("setting {} aside as {}.old: {}", (path_ / kIncidentsName).string(),
                 kIncidentsName, MessageOf(saved.status()));
    SetAside(kIncidentsName).IgnoreError();
  }
  return {};
}

absl::Status StateDir::Save(const std::vector<Incident>& incidents) const {
  return Replace(kIncidentsName, EncodeIncidents(incidents));
}

absl::Status StateDir::Replace(const std::string& name, std::string_view text) const {
  const int directory = directory_.get();
  const Fd draft = CreateDraft(directory_, name);
  const bool saved = draft.valid() && WriteAll(draft, text) && fsync(draft.get()) == 0 &&
                     renameat(directory, DraftOf(name).c_str(), directory, name.c_str()) == 0 &&
                     fsync(directory) == 0;
  return saved ? absl::OkStatus() : Failure("save", path_ / name);
}

bool StateDir::IsIntact() const {
  return IsInPlace() && faccessat(directory_.get(), kFileName, F_OK, 0) == 0;
}

bool StateDir::IsInPlace() const {
  struct stat locked {};
  struct stat named {};
  return fstat(directory_.get(), &locked) == 0 && stat(path_.c_str(), &named) == 0 &&
         locked.st_dev == named.st_dev && locked.st_ino == named.st_ino;
}

absl::Status StateDir::LockAnew(ClusterId cluster) const {
  const absl::StatusOr<Fd> locked = LockStateDir(path_);
  const absl::StatusOr<PortMap> found = locked.ok() ? Load() : locked.status();
  if (!found.ok()) return found.status();
  if (found->cluster != 0 && found->cluster != cluster)
    return absl::AlreadyExistsError(file().string() + " now belongs to another cluster");
  return dup3(locked->get(), directory_.get(), O_CLOEXEC) < 0 ? Failure("lock", path_)
                                                              : absl::OkStatus();
}

absl::Status StateDir::SetAside() const {
  absl::Status status = SetAside(kFileName);
  status.Update(SetAside(kIncidentsName));
  return status;
}

absl::Status StateDir::SetAside(const std::string& name) const {
  const bool gone =
      renameat(directory_.get(), name.c_str(), directory_.get(), (name + ".old").c_str()) == 0 ||
      errno == ENOENT;
  return gone ? absl::OkStatus() : Failure("rename", path_ / name);
}

std::filesystem::path StateDir::file() const { return path_ / kFileName; }

}  // namespace sidecar
