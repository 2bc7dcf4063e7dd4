#include "proxy/control/state_dir.h"

#include <absl/container/flat_hash_set.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "proto/address.h"

namespace sidecar {
namespace {

using Json = nlohmann::ordered_json;

constexpr uint64_t kFormat = 1;
constexpr const char* kFileName = "ports.json";
constexpr const char* kDraftName = "ports.json.new";
constexpr const char* kSetAsideName = "ports.json.old";

absl::Status Failure(std::string_view what, const std::filesystem::path& path, int error = errno) {
  return absl::UnavailableError(
      fmt::format("cannot {} {}: {}", what, path.string(), ErrorText(error)));
}

// 0 if it is missing or not a whole number.
uint64_t NumberAt(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number_unsigned() ? found->get<uint64_t>() : 0;
}

std::string TextAt(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

bool WriteAll(const Fd& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(file.get(), text.data(), text.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) text.remove_prefix(static_cast<size_t>(count));
  }
  return true;
}

Fd CreateDraft(const Fd& directory) {
  return Fd(openat(directory.get(), kDraftName,
                   O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600));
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
  const Json state = {
      {"format", kFormat}, {"cluster_id", std::to_string(map.cluster)}, {"stores", stores}};
  return state.dump(2) + "\n";
}

absl::StatusOr<PortMap> DecodePortMap(std::string_view text) {
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    return depth < 8;
  };
  const Json state = Json::parse(text, shallow, false);
  if (!state.is_object()) return absl::DataLossError("it is not a whole JSON object");
  if (const uint64_t format = NumberAt(state, "format"); format != kFormat) {
    return absl::DataLossError(
        format == 0 ? "it has no format version"
                    : fmt::format("it has format {}, and this version reads {}", format, kFormat));
  }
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
  return map;
}

absl::StatusOr<StateDir> StateDir::Open(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return Failure("create the state directory", path, error.value());
  Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory.valid()) return Failure("open the state directory", path);
  if (flock(directory.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Failure("lock the state directory", path);
    return absl::AlreadyExistsError(fmt::format(
        "the state directory {} is in use by another sidecar; give each its own --state-dir",
        path.string()));
  }
  if (!CreateDraft(directory).valid()) return Failure("write in the state directory", path);
  unlinkat(directory.get(), kDraftName, 0);
  return StateDir(path, std::move(directory));
}

absl::StatusOr<PortMap> StateDir::Load() const {
  const Fd input(openat(directory_.get(), kFileName, O_RDONLY | O_CLOEXEC));
  if (!input.valid())
    return errno == ENOENT ? absl::StatusOr<PortMap>(PortMap()) : Failure("read", file());
  std::string text;
  std::array<char, 16'384> buffer{};
  while (text.size() <= kMaxStateBytes) {
    const ssize_t count = read(input.get(), buffer.data(), buffer.size());
    if (count < 0) return Failure("read", file());
    if (count == 0) break;
    text.append(buffer.data(), static_cast<size_t>(count));
  }
  absl::StatusOr<PortMap> map =
      text.size() > kMaxStateBytes
          ? absl::DataLossError(fmt::format("it is over the limit of {} bytes", kMaxStateBytes))
          : DecodePortMap(text);
  if (map.ok()) return map;
  return absl::DataLossError(
      fmt::format("cannot use {}: {}. Clients remember these ports, so restore the file, or stop "
                  "the clients and "
                  "start with --reset-state",
                  file().string(), std::string(map.status().message())));
}

absl::Status StateDir::Save(const PortMap& map) const {
  const Fd draft = CreateDraft(directory_);
  const bool saved = draft.valid() && WriteAll(draft, EncodePortMap(map)) &&
                     fsync(draft.get()) == 0 &&
                     renameat(directory_.get(), kDraftName, directory_.get(), kFileName) == 0 &&
                     fsync(directory_.get()) == 0;
  return saved ? absl::OkStatus() : Failure("save", file());
}

absl::Status StateDir::SetAside() const {
  const bool gone = renameat(directory_.get(), kFileName, directory_.get(), kSetAsideName) == 0 ||
                    errno == ENOENT;
  return gone ? absl::OkStatus() : Failure("rename", file());
}

std::filesystem::path StateDir::file() const { return path_ / kFileName; }

}  // namespace sidecar
