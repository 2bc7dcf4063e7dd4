#include "proxy/lifecycle/handover.h"

#include "proxy/lifecycle/handover_socket.h"
#include "proxy/lifecycle/service_manager.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr uint64_t kOfferFormat = 1;

absl::Status Refusal(std::string_view cause) {
  return absl::FailedPreconditionError(fmt::format("cannot take over: {}", cause));
}

}  // namespace

absl::StatusOr<Takeover> Takeover::Begin(Fd connection, Estate& estate) {
  std::vector<Fd> descriptors;
  absl::StatusOr<Json> offer = ReceiveMessage(connection, descriptors);
  if (absl::IsOutOfRange(offer.status())) return offer.status();
  if (!offer.ok()) return Refusal(MessageOf(offer.status()));
  if (const std::string error = TextAt(*offer, "error"); !error.empty())
    return Refusal(Printable(error));
  if (NumberAt(*offer, "format") != kOfferFormat || descriptors.size() < 2) {
    return Refusal("the running sidecar hands over in a way that this version does not know");
  }
  Takeover takeover;
  takeover.connection_ = std::move(connection);
  takeover.predecessor_ = NumberAt(*offer, "pid");
  estate.lock = std::move(descriptors[0]);
  takeover.handover_socket_ = std::move(descriptors[1]);
  std::ranges::move(std::span(descriptors).subspan(2), std::back_inserter(estate.listeners));
  estate.memo = *std::move(offer);
  return takeover;
}

absl::StatusOr<Fd> Takeover::Commit() {
  SendMessage(connection_, {{"ready", true}}).IgnoreError();  // The answer says why.
  std::vector<Fd> none;
  const absl::StatusOr<Json> answer = ReceiveMessage(connection_, none);
  // An old process that goes without a word has died, and so has let go as well.
  if (!answer.ok() && !absl::IsOutOfRange(answer.status()))
    return Refusal(MessageOf(answer.status()));
  if (answer.ok() && At(*answer, "yours") != true)
    return Refusal(Printable(TextAt(*answer, "error")));
  spdlog::info("took over from process {}", predecessor_);
  return std::move(handover_socket_);
}

void Handover::Open(Fd listening) {
  listener_.emplace(loop_, std::move(listening),
                    [this](Fd successor) { Greet(std::move(successor)); });
}

void Handover::Greet(Fd successor) {
  const std::optional<pid_t> pid = TrustedPeerOf(successor);
  if (!pid || has_successor()) {
    SendMessage(successor,
                {{"error", pid ? "another process is taking over" : "it runs as another user"}})
        .IgnoreError();
    return;
  }
  successor_ = std::move(successor);
  successor_pid_ = *pid;
  patience_.FireIn(kHandoverPatience);
  owner_.OnSuccessor();
}

void Handover::Offer(const Estate& estate) {
  Json offer = estate.memo;
  offer.update({{"format", kOfferFormat}, {"pid", getpid()}});
  std::vector<int> descriptors = {estate.lock.get(), listener_->fd()};
  for (const Fd& listener : estate.listeners) descriptors.push_back(listener.get());
  if (const absl::Status sent = SendMessage(successor_, offer, descriptors); !sent.ok()) {
    Abandon(MessageOf(sent));
  } else {
    answer_.emplace(loop_, successor_.get(), [this] { OnAnswer(); });
  }
}

void Handover::OnAnswer() {
  std::vector<Fd> none;
  const absl::StatusOr<Json> answer = ReceiveMessage(successor_, none);
  if (!answer.ok() || At(*answer, "ready") != true) {
    Abandon("the new process gave up");
    return;
  }
  // This fails if the new process has stopped waiting.
  if (const absl::Status sent = SendMessage(successor_, {{"yours", true}}); !sent.ok()) {
    Abandon(MessageOf(sent));
    return;
  }
  NotifySuccessor(successor_pid_);
  spdlog::info("handed over to process {}", successor_pid_);
  Dismiss();
  owner_.OnHandedOver();
}

void Handover::Abandon(std::string_view cause) {
  if (!has_successor()) return;
  spdlog::warn("not handing over to process {}: {}", successor_pid_, cause);
  SendMessage(successor_, {{"error", cause}}).IgnoreError();
  Dismiss();
  owner_.OnHandoverAbandoned();
}

void Handover::Dismiss() {
  patience_.Cancel();
  answer_.reset();
  successor_ = Fd();
}

}  // namespace sidecar
