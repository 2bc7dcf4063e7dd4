#include "proxy/lifecycle/supervisor_link.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "proxy/lifecycle/handover_socket.h"

namespace sidecar {

std::optional<SupervisorLink> SupervisorLink::Inherit() {
  const char* number = std::getenv(kChannelVariable);
  if (number == nullptr) return std::nullopt;
  SupervisorLink link;
  link.channel_ = Fd(std::stoi(number));
  std::vector<Fd> descriptors;
  const absl::StatusOr<Json> offer = ReceiveMessage(link.channel_, descriptors);
  if (!offer.ok() || !link.estate_.TakeDescriptors(std::move(descriptors)))
    throw std::runtime_error(std::string(kChannelVariable) + " is set, but leads to no supervisor");
  link.restart_ = At(*offer, "restart") == true;
  link.estate_.memo = At(*offer, "memo");
  link.estate_.program = Fd(open("/proc/self/exe", O_PATH | O_CLOEXEC));
  // A program that is run from a descriptor gets its number for a name.
  prctl(PR_SET_NAME, program_invocation_short_name);
  return link;
}

std::optional<std::string> SupervisorLink::SettingsPath() const {
  if (!restart_) return std::nullopt;
  return "/proc/self/fd/" + std::to_string(estate_.settings.get());
}

void SupervisorLink::SetSettings(std::string_view config_text) {
  Fd file(memfd_create("settings", MFD_CLOEXEC));
  if (write(file.get(), config_text.data(), config_text.size()) == std::ssize(config_text))
    estate_.settings = std::move(file);
}

std::string SupervisorLink::NextOrder() const {
  std::vector<Fd> none;
  const absl::StatusOr<Json> message = ReceiveMessage(channel_, none);
  return message.ok() ? TextAt(*message, "order") : "";
}

void SupervisorLink::Tell(const Json& message) const {
  SendMessage(channel_, message).IgnoreError();
}

bool SupervisorLink::Tell(const Json& message, int lock, const std::vector<int>& listeners) const {
  std::vector<int> descriptors = estate_.Descriptors();
  descriptors.front() = lock;
  descriptors.insert(descriptors.end(), listeners.begin(), listeners.end());
  return SendMessage(channel_, message, descriptors).ok();
}

}  // namespace sidecar
