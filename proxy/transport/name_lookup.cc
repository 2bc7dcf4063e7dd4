#include "proxy/transport/name_lookup.h"

#include <fmt/format.h>
#include <sys/eventfd.h>

#include <map>
#include <thread>

namespace sidecar {
namespace {

struct UnderWay {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<NameLookup>> lookups;
};

// Never destroyed, since a lookup cannot be cancelled and may outlast main.
UnderWay& LookupsUnderWay() {
  static auto* const kUnderWay = new UnderWay;
  return *kUnderWay;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const NameLookup>> NameLookup::Start(const Address& address) {
  auto lookup = std::make_shared<NameLookup>();
  if (lookup->Run(address, AI_NUMERICHOST)) return lookup;

  UnderWay& under_way = LookupsUnderWay();
  const std::lock_guard lock(under_way.mutex);
  if (const auto found = under_way.lookups.find(address.ToString());
      found != under_way.lookups.end()) {
    return found->second;
  }
  if (under_way.lookups.size() >= kMaxNameLookups) {
    return absl::ResourceExhaustedError(
        fmt::format("at the limit of {} lookups at once", kMaxNameLookups));
  }
  lookup->done_ = Fd(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!lookup->done_.valid()) return StatusOfDial(errno);
  try {
    std::thread([lookup, address, &under_way] {
      lookup->Run(address, 0);
      const std::lock_guard done_lock(under_way.mutex);
      under_way.lookups.erase(address.ToString());
      eventfd_write(lookup->done_.get(), 1);
    }).detach();
  } catch (const std::system_error& no_thread) {
    return absl::ResourceExhaustedError(no_thread.what());
  }
  under_way.lookups.emplace(address.ToString(), lookup);
  return lookup;
}

absl::StatusOr<const addrinfo*> NameLookup::result() const {
  const std::lock_guard lock(mutex_);
  if (!status_.ok()) return status_;
  return addresses_.get();
}

bool NameLookup::Run(const Address& address, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  errno = 0;
  const int error =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  // Without a descriptor for its files, the C library may report a name as unknown.
  const absl::Status failure = error == EAI_SYSTEM || IsShortageOfThisHost(errno)
                                   ? StatusOfDial(errno)
                                   : absl::UnavailableError(gai_strerror(error));
  const std::lock_guard lock(mutex_);
  status_ = error == 0 ? absl::OkStatus() : failure;
  addresses_.reset(found);
  return error == 0;
}

}  // namespace sidecar
