#include "proxy/lifecycle/handover.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "proxy/log.h"
#include "proxy/service_manager.h"

namespace sidecar {
namespace {

constexpr uint64_t kOfferFormat = 1;

// All that a running client relies on, beside the ports in the state file.
std::string TermsOf(const Options& options) {
  return fmt::format("{} on {}", options.advertised_url(), options.listen.ToString());
}

Json OfferOf(const ControlLoop& control, const Options& options) {
  Json pins = Json::array();
  for (const auto& [id, store] : control.directory().stores()) {
    const Pin pin = control.steering().StatusOf(id).pin;
    if (pin.as == Pin::As::kNone || pin.until <= control.loop().Now()) continue;
    pins.push_back({{"store", id},
                    {"as", NameOf(pin.as)},
                    {"left_ms", (pin.until - control.loop().Now()) / 1ms}});
  }
  return {{"format", kOfferFormat},
          {"pid", getpid()},
          {"terms", TermsOf(options)},
          {"configured_mode", NameOf(options.mode)},
          {"mode", NameOf(control.steering().mode())},
          {"pd", control.pd_view().route.address.ToString()},
          {"pins", std::move(pins)}};
}

absl::Status Refusal(std::string_view cause) {
  return absl::FailedPreconditionError(fmt::format("cannot take over: {}", cause));
}

}  // namespace

absl::StatusOr<Takeover> Takeover::Begin(const Options& options) {
  const Fd directory(open(options.state_dir.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  absl::StatusOr<Fd> connection = ConnectToPredecessor(directory.get());
  if (!connection.ok()) {
    return Refusal("the running sidecar is starting or stopping: " +
                   MessageOf(connection.status()));
  }
  std::vector<Fd> descriptors;
  absl::StatusOr<Json> offer = ReceiveMessage(*connection, descriptors);
  if (!offer.ok()) return Refusal(MessageOf(offer.status()));
  if (const std::string error = TextAt(*offer, "error"); !error.empty())
    return Refusal(Printable(error));
  if (NumberAt(*offer, "format") != kOfferFormat || descriptors.size() < 2) {
    return Refusal("the running sidecar hands over in a way that this version does not know");
  }
  if (const std::string terms = TextAt(*offer, "terms"); terms != TermsOf(options)) {
    return Refusal(fmt::format(
        "the clients know the running sidecar as {}, and this one would be {}. To change listen, "
        "advertise-host or TLS for clients, restart it and them",
        Printable(terms), TermsOf(options)));
  }

  Takeover takeover;
  takeover.connection_ = *std::move(connection);
  takeover.offer_ = std::make_shared<Json>(*std::move(offer));
  takeover.lock_ = std::move(descriptors[0]);
  takeover.handover_socket_ = std::move(descriptors[1]);
  for (Fd& listening : std::span(descriptors).subspan(2))
    takeover.listeners_.Add(std::move(listening), /*orphaned=*/false);
  return takeover;
}

std::optional<Address> Takeover::pd_member() const {
  const absl::StatusOr<Address> member = ParseAddress(TextAt(*offer_, "pd"));
  return member.ok() ? std::optional(*member) : std::nullopt;
}

absl::Status Takeover::Commit(ControlLoop& control, const Options& options) {
  if (ModeNamed(TextAt(*offer_, "configured_mode")) == options.mode) {
    control.SetMode(ModeNamed(TextAt(*offer_, "mode")).value_or(options.mode));
  }
  for (const Json& pin : At(*offer_, "pins")) {
    control.PinStore(NumberAt(pin, "store"), PinNamed(TextAt(pin, "as")).value_or(Pin::As::kNone),
                     std::min<uint64_t>(NumberAt(pin, "left_ms"), kLongestPin / 1ms) * 1ms);
  }
  SendMessage(connection_, {{"ready", true}}).IgnoreError();  // The answer says why.
  std::vector<Fd> none;
  const absl::StatusOr<Json> answer = ReceiveMessage(connection_, none);
  // An old process that goes without a word has died, and so has let go as well.
  if (!answer.ok() && !absl::IsOutOfRange(answer.status()))
    return Refusal(MessageOf(answer.status()));
  if (answer.ok() && At(*answer, "yours") != true)
    return Refusal(Printable(TextAt(*answer, "error")));
  spdlog::info("took over from process {}", NumberAt(*offer_, "pid"));
  return absl::OkStatus();
}

HandoverDesk::HandoverDesk(Parts parts, Fd listening, Task on_handed_over)
    : parts_(parts),
      on_handed_over_(std::move(on_handed_over)),
      listener_(std::make_unique<Listener>(parts.control.loop(), std::move(listening),
                                           [this](Fd successor) { Offer(std::move(successor)); })) {
}

void HandoverDesk::Close() {
  if (successor_.valid()) Abandon("the running sidecar is stopping");
  listener_.reset();
}

void HandoverDesk::Offer(Fd successor) {
  const std::optional<pid_t> pid = TrustedPeerOf(successor);
  if (!pid || successor_.valid()) {
    SendMessage(successor,
                {{"error", pid ? "another process is taking over" : "it runs as another user"}})
        .IgnoreError();
    return;
  }
  successor_ = std::move(successor);
  successor_pid_ = *pid;
  parts_.control.SetFrozen(true);

  std::vector<int> descriptors = parts_.control.ListeningSockets();
  descriptors.insert(descriptors.begin(),
                     {parts_.state.fd(), listener_->fd(), parts_.admin_socket});
  if (const absl::Status sent =
          SendMessage(successor_, OfferOf(parts_.control, parts_.options), descriptors);
      !sent.ok()) {
    Abandon(MessageOf(sent));
    return;
  }
  answer_.reset(event_new(
      parts_.control.loop().base(), successor_.get(), EV_READ,
      [](evutil_socket_t, int16_t what, void* self) {
        static_cast<HandoverDesk*>(self)->OnAnswer((what & EV_READ) == 0);
      },
      this));
  const timeval patience{.tv_sec = kHandoverPatience / 1s};
  event_add(answer_.get(), &patience);
}

void HandoverDesk::OnAnswer(bool timed_out) {
  std::vector<Fd> none;
  const absl::StatusOr<Json> answer =
      timed_out ? absl::DeadlineExceededError("") : ReceiveMessage(successor_, none);
  if (!answer.ok() || At(*answer, "ready") != true) {
    Abandon(timed_out ? "the new process was not ready in time" : "the new process gave up");
    return;
  }
  // This fails if the new process has stopped waiting.
  if (const absl::Status sent = SendMessage(successor_, {{"yours", true}}); !sent.ok()) {
    Abandon(MessageOf(sent));
    return;
  }
  NotifySuccessor(successor_pid_);
  spdlog::info("handed over to process {}", successor_pid_);
  answer_.reset();
  successor_ = Fd();
  listener_.reset();
  on_handed_over_();
}

void HandoverDesk::Abandon(std::string_view cause) {
  spdlog::warn("not handing over to process {}: {}", successor_pid_, cause);
  SendMessage(successor_, {{"error", cause}}).IgnoreError();
  answer_.reset();
  successor_ = Fd();
  parts_.control.SetFrozen(false);
}

}  // namespace sidecar
